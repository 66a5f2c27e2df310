"""A stored run, and everything that can be asked of it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.lists import ensure_list
from stressdb.tracker.analysis import execution
from stressdb.tracker.analysis.attestation_measures import LanguageCounts
from stressdb.tracker.analysis.iterated_learning.groups import Counts
from stressdb.tracker.analysis.iterated_learning.transitions import Start
from stressdb.tracker.reporting import registry, run_record, summary
from stressdb.tracker.store import edits
from stressdb.tracker.store.stored_run import StoredRun
lazy from stressdb.tracker.mlflow.sync import try_to_sync
lazy from stressdb.tracker.reporting.export import export_run
lazy from stressdb.tracker.runs.verification import verify_run


class Run:
    """One run in a store, as `stressdb.run` and `stressdb.load` give it.

    Each analysis returns a DataFrame. `low` and `high` bound a 95% interval, and `attrs["notes"]` has any remarks.
    """

    def __init__(self, stored: StoredRun) -> None:
        self.stored = stored

    def __repr__(self) -> str:
        return f"<{summary.format_heading(self.stored)}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and other.stored.uuid == self.stored.uuid

    def __hash__(self) -> int:
        return hash(self.stored.uuid)

    @property
    def id(self) -> int:
        """The run's number in its store."""
        return self.stored.run_id

    @property
    def study(self) -> Study:
        """The resolved settings."""
        return self.stored.study

    def analyze(self, name: str, **options: Any) -> pd.DataFrame:
        """Any analysis of one run, by its name.

        Args:
            name: As in `stressdb analyze NAME`.
            options: The analysis's own arguments.

        Example:
            run.analyze("curves", teachers=["window-right-3"])
        """
        return execution.analyze_run(self.stored, registry.get_presenter(name).analysis, **options).to_frame()

    def summary(self) -> pd.DataFrame:
        """The main findings, beside the published ones if the settings are a paper's.

        Columns:
            key, finding, value, low, high, observed, published

        Example:
            run.summary().set_index("key").value["success"]
        """
        return summary.summarize_run(self.stored).to_frame()

    def success(self, teachers: Sequence[str] = (), generation: int | None = None) -> pd.DataFrame:
        """How many of each teacher's learners get every form right, and after how many words.

        Args:
            teachers: Only these teachers.
            generation: In chains, which generation. By default the last.

        Columns:
            teacher, success, low, high, accuracy, words, words_low, words_high, nearest

        Example:
            run.success(["window-right-3", "window-right-4"])
        """
        return self.analyze("success", teachers=teachers, generation=generation)

    def curves(self, teachers: Sequence[str] = ()) -> pd.DataFrame:
        """Mean SSE at each checkpoint.

        Args:
            teachers: Only these teachers.

        Columns:
            teacher, words, sse, low, high

        Example:
            run.curves(["window-right-3"])
        """
        return self.analyze("curves", teachers=teachers)

    def weights(
        self, teachers: Sequence[str] = (), generation: int | None = None, assume_independent: bool = False
    ) -> pd.DataFrame:
        """The mean learned weight of each constraint. An exact fit gives what the data allow, and a `remark`.

        Args:
            teachers, generation: As for `success`.
            assume_independent: Whether an exact fit's intervals treat every token as independent, as other tools do.

        Columns:
            teacher, constraint, weight, low, high

        Example:
            run.weights(["window-right-3"])
        """
        return self.analyze("weights", teachers=teachers, generation=generation, assume_independent=assume_independent)

    def effects(self, by: str = "effect") -> pd.DataFrame:
        """The standard deviation of each random effect of a fit with the setting `effects`.

        Args:
            by: "effect"; or "level", for each `level` and its `offset`.

        Columns:
            column, constraint, sd, low, high, levels, remark

        Example:
            stressdb.run("trials.csv", {"effects.speaker": "*Coda"}, mirror=False).effects()
        """
        return self.analyze("effects", by=by)

    def harmony(self, teachers: Sequence[str] = ()) -> pd.DataFrame:
        """Each form's difference in harmony from its best rival under an exact fit, with its probability.

        Inputs that share their violations are pooled. In Stochastic OT, the difference is one of ranking values.

        Args:
            teachers: One teacher, if the run has several.

        Columns:
            input, overt, inputs, tokens, difference, observed, predicted

        Example:
            stressdb.run("deletion.txt", mirror=False).harmony()
        """
        return self.analyze("harmony", teachers=teachers)

    def predictions(
        self,
        teachers: Sequence[str] = (),
        generation: int | None = None,
        inputs: Sequence[str] = (),
        file: str | Path | pd.DataFrame | None = None,
        levels: Mapping[str, str | float] | None = None,
    ) -> pd.DataFrame:
        """Each overt form's probability under the teacher, and its mean under the learners' final grammars.

        If an exact fit's data leave a prediction open, a further column, `remark`, says so.

        Args:
            teachers, generation: As for `success`, but of more than 150 teachers, by default those that matter most.
            inputs: Only these inputs.
            file: A tableau file or DataFrame of new words with the same constraints. A note scores any `responses`.
            levels: With `effects` or `scales`, a level, "new" or a number, by column. By default each row's own.

        Columns:
            teacher, input, overt, observed, predicted, low, high

        Example:
            run.predictions(["window-right-3"], inputs=["LHLL"])
        """
        return self.analyze(
            "predictions", teachers=teachers, generation=generation, inputs=inputs, file=file, levels=levels
        )

    def constraints(self, teachers: Sequence[str] = (), assume_independent: bool = False) -> pd.DataFrame:
        """For an exact fit to counts, the likelihood-ratio test of dropping each constraint.

        Args:
            teachers: The one teacher, if the file has several.
            assume_independent: As for `weights`.

        Columns:
            constraint, weight, statistic, df, p

        Example:
            stressdb.run("deletion.txt", mirror=False).constraints()
        """
        return self.analyze("constraints", teachers=teachers, assume_independent=assume_independent)

    def confusion(self, generation: float | None = None, teachers: Sequence[str] = ()) -> pd.DataFrame:
        """Which listed language is nearest to each teacher's learners. Empty cells are left out.

        Args:
            generation: By default the last simulated. Later ones are matrix powers; `math.inf` is the long run.
            teachers: Only these teachers. A power of more than 400 is by default for those that matter most.

        Columns:
            teacher, learned, learners, probability, low, high, twins

        Example:
            run.confusion(100, teachers=["window-right-4"])
        """
        return self.analyze("confusion", generation=generation, teachers=teachers)

    def generations(self, at: Sequence[float] = (), start: Start = None, learners: int | None = None) -> pd.DataFrame:
        """Each group's share over the generations. For agents, the first column is `step`.

        A simulation also gives how many `chains` or `members`, and with one parent the share `predicted`.

        Args:
            at: The generations, or the steps of agents' checkpoints, to show; `math.inf` is the long run.
            start: The languages of generation 0, or a mapping to their shares. By default, the teachers evenly;
                in a study with groups, only those that it lists.
            learners: For agents, how many populations to classify before the last step. By default all, unless slow.

        Columns:
            generation, group, share, low, high

        Example:
            run.generations(at=[1, 100], start={"window-left-8": 1})
        """
        return self.analyze("generations", at=at, start=start, learners=learners)

    def variation(
        self, teachers: Sequence[str] = (), at: Sequence[float] = (), learners: int | None = None
    ) -> pd.DataFrame:
        """The entropy `within` a learner over time, in bits for each taught input. For agents, time is the `step`.

        Populations also give the entropy `between` members, and their `agreement`: how often two have one language.

        Args:
            teachers: Only these teachers.
            at: The generations, or the steps of agents' checkpoints, to show.
            learners: How many of each teacher's learners, chains or populations. By default all, unless slow.

        Columns:
            teacher, generation, within, within_low, within_high

        Example:
            run.variation(["window-right-3"])
        """
        return self.analyze("variation", teachers=teachers, at=at, learners=learners)

    def survival(
        self,
        teachers: Sequence[str] = (),
        at: Sequence[float] = (),
        by: str = "generation",
        learners: int | None = None,
    ) -> pd.DataFrame:
        """The share of learners that still speak the first teacher's language, in each generation.

        Args:
            teachers, at, learners: As for `variation`.
            by: "generation"; or "teacher", for how many of the `replicates` ever `lost` it, and the `median` of the
                first generation with no speaker. That is missing if it is after the last generation.

        Columns:
            teacher, generation, survival, low, high

        Example:
            run.survival(["window-right-3"])
        """
        return self.analyze("survival", teachers=teachers, at=at, by=by, learners=learners)

    def fit(self, counts: Counts = None, start: Start = None) -> pd.DataFrame:
        """The number of generations that best fits a typology's counts, and the counts expected then.

        Args:
            counts: "kager", "wals", a file, or a mapping from groups. By default the study's.
            start: As for `generations`.

        Columns:
            group, observed, expected, low, high, generations, generations_low, generations_high

        Example:
            run.fit({2: 102, 3: 29})
        """
        return self.analyze("fit", counts=counts, start=start)

    def fit_errors(self, counts: Counts = None, start: Start = None) -> pd.DataFrame:
        """The fit's squared error at each generation.

        Args:
            counts, start: As for `fit`.

        Columns:
            generation, error

        Example:
            run.fit_errors().nsmallest(3, "error")
        """
        return self.analyze("fit", counts=counts, start=start, errors=True)

    def gap(self, groups: Sequence[str | int] = (), counts: Counts = None, start: Start = None) -> pd.DataFrame:
        """The chance of each number of attested languages in some groups, under the fit.

        Args:
            groups: The groups to count; "4+" is size 4 or more. By default the study's gap.
            counts, start: As for `fit`.

        Columns:
            count, probability, low, high, sampled

        Example:
            run.gap(["4+"])
        """
        return self.analyze("gap", groups=groups, counts=counts, start=start)

    def goodness(self, counts: Counts = None, start: Start = None) -> pd.DataFrame:
        """The multinomial goodness of the fit, beside a baseline with no learning bias.

        Args:
            counts, start: As for `fit`.

        Columns:
            model, squared_error, log_likelihood, p, low, high

        Example:
            run.goodness("wals")
        """
        return self.analyze("goodness", counts=counts, start=start)

    def evidence(
        self, counts: Counts = None, per: str | None = None, groups: Sequence[str | int] = (), start: Start = None
    ) -> pd.DataFrame:
        """The run's evidence for the counts, the generations that they allow, and the chance of the gap over those.

        Args:
            counts, start: As for `fit`.
            per: A column of the file `counts`, such as "family". Languages that share its value count once.
            groups: As for `gap`.

        Columns:
            run_id, status, log_evidence, log_evidence_low, log_evidence_high, posterior, generations, generations_low,
            generations_high, gap_probability, gap_probability_low, gap_probability_high, gap_or_more_probability,
            gap_or_more_probability_low, gap_or_more_probability_high

        Example:
            run.evidence("wals", per="family")
        """
        return self.analyze("evidence", counts=counts, per=per, groups=groups, start=start)

    def flip(self, by: str = "pattern") -> pd.DataFrame:
        """Each pattern's mean final SSE against its flip's, as a difference and as the natural log of their ratio.

        Below 0, the pattern is the easier to learn. `low` and `high` bound `difference`. A log ratio is NaN if either
        SSE is 0.

        Args:
            by: "pattern"; or "group" or "family", for the number of `patterns` and both measures' means. `least` and
                `most` are then the range of the differences, and `least_log_ratio` and `most_log_ratio` the other's.

        Columns:
            pattern, sse, flipped_sse, difference, low, high, group, family, languages, log_ratio, log_ratio_low,
            log_ratio_high

        Example:
            stressdb.run("orientation-alignment", {"learners": 2, "lengths.max": 4}, mirror=False).flip()
        """
        return self.analyze("flip", by=by)

    def attestation(
        self, by: str = "measure", counts: LanguageCounts = None, generation: int | None = None
    ) -> pd.DataFrame:
        """How well the volume, and each measure of learning, predict which generated languages are attested.

        Args:
            by: "measure"; or "language", for each language's `count`, `volume`, `learners` and measures.
            counts: A file, or a mapping from languages' names. By default the study's.
            generation: Whose shares to take. By default the 100th, or the last of real chains.

        Columns:
            measure, auc, auc_low, auc_high, rho, rho_low, rho_high, odds, odds_low, odds_high, p, p_holm

        Example:
            stressdb.run("gordon", {"learners": 8, "lengths.max": 4}, mirror=False).attestation()
        """
        return self.analyze("attestation", by=by, counts=counts, generation=generation)

    def grammar(
        self, teacher: str | None = None, learner: int = 1, generation: int | None = None, member: int = 1
    ) -> dict[str, float]:
        """One learner's final weights, by constraint.

        Args:
            teacher: Needed if the run has more than one.
            learner: Its number, or its population's, from 1.
            generation: In a chain, which generation. By default the last.
            member: In a population, the member's number, from 1.

        Example:
            run.grammar("window-right-3", learner=2)
        """
        values = self.stored.read_weights(teacher, learner, generation, member)
        return dict(zip(self.stored.constraints, values.tolist(), strict=True))

    def show(self) -> pd.DataFrame:
        """The run's settings, provenance and results.

        Columns:
            section, key, value

        Example:
            run.show().query("section == 'settings'")
        """
        return run_record.build_run_record(self.stored)

    def diff(self, other: Run) -> pd.DataFrame:
        """Where its settings, versions and results differ from another run's, with a column for each run.

        Args:
            other: The other run.

        Example:
            run.diff(stressdb.load(1))
        """
        if not isinstance(other, Run):
            raise StressdbError(f"`other` must be a Run, as `stressdb.load` returns, got {other!r}.")
        return run_record.diff_runs(self.stored, other.stored)

    def verify(self, learners: int = 64) -> pd.DataFrame:
        """Simulate a sample of the run again, and compare.

        Args:
            learners: How many of each teacher's learners, or populations.

        Columns:
            teacher, learners, identical, largest_z, verdict

        Example:
            run.verify(8)
        """
        return verify_run(self.stored, learners)

    def label(
        self, name: str | None = None, note: str | None = None, tags: Sequence[str] = (), untag: Sequence[str] = ()
    ) -> None:
        """Change the run's labels.

        Args:
            name, note: A new one, or "" to remove it.
            tags, untag: Tags to add, and to remove.

        Example:
            run.label(name="baseline", tags=["paper"])
        """
        edits.update_labels(self.stored.refresh().store, self.id, name, note, ensure_list(tags), ensure_list(untag))
        self.stored.refresh()

    def export(
        self,
        folder: str | Path,
        format: str = "csv",
        teachers: Sequence[str] = (),
        learner: int | None = None,
        force: bool = False,
        member: int | None = None,
    ) -> list[Path]:
        """Write the run's tables, or its tableaux for another program. Returns the files.

        Args:
            folder: Where to write.
            format: "csv" or "parquet" for tables; "praat" or "otsoft" for tableaux.
            teachers: Only these teachers.
            learner: For tableaux, use this learner's weights.
            force: Whether to replace files that exist.
            member: With `learner`, that population's member. By default 1.

        Example:
            run.export("tables", "parquet")
        """
        return export_run(self.stored, Path(folder), format, teachers, learner, force, member)

    def delete(self) -> None:
        """Delete the run and its mirror. Runs that extend it are not affected.

        Example:
            stressdb.extend(run, 1, mirror=False).delete()
        """
        edits.delete_runs(self.stored.refresh().store, {self.stored.uuid: self.id})
        try_to_sync(self.stored.store, deleted=[self.stored.uuid])
