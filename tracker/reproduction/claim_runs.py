"""Find the runs that the claims need in the store, and simulate any that are missing."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from stressdb.simulations.learners.registry import get_learner_class
from stressdb.tracker.analysis import published
from stressdb.tracker.reporting.summary import Summary, summarize_run
from stressdb.tracker.runs import execution
from stressdb.tracker.runs.plans import plan_run
from stressdb.tracker.store import run_lookup
from stressdb.tracker.store.database import Store
from stressdb.tracker.store.stored_run import StoredRun

FIGURE_1_SETTINGS = {"teachers": published.load_published_data()["figure_1"]["teachers"], "checkpoints": 250}
VARIANTS: dict[str, dict[str, Any]] = {
    "main": {},
    "exponential": FIGURE_1_SETTINGS,
    "uniform": FIGURE_1_SETTINGS | {"lengths.distribution": "uniform"},
    "eight": FIGURE_1_SETTINGS | {"lengths.min": 8},
    "minimal": FIGURE_1_SETTINGS | {"grammar.constraints": "AlignHeadLeft,AlignHeadRight,WSP"},
    "chains": {"learners": 500, "chains.generations": 200, "chains.start": "random", "chains.transmit": "forms"},
    "footless": {"grammar.without": "Iamb,Trochee"},
}
"""The settings that each variant overrides in its built-in study."""


@dataclass
class ClaimRuns:
    """The runs of one built-in study, indexed by a key of VARIANTS and loaded on first use."""

    study: str
    store: Store
    resources: execution.Resources
    runs: dict[str, StoredRun] = field(default_factory=dict)

    def __getitem__(self, variant: str) -> StoredRun:
        if variant not in self.runs:
            self.runs[variant] = self._find_or_simulate(VARIANTS[variant])
        return self.runs[variant]

    @cached_property
    def summary(self) -> Summary:
        return summarize_run(self["main"])

    def _find_or_simulate(self, settings: dict[str, Any]) -> StoredRun:
        plan = plan_run(self.study, settings)
        required_parameters = {key: value for key, value in plan.study.to_parameters().items() if key != "learners"}
        matches = [
            run
            for run in (
                StoredRun(self.store, run_id)
                for run_id in run_lookup.find_runs_by_digest(self.store, plan.model.compute_digest())
            )
            if run.row.stream_version == get_learner_class(run.study).get_stream_version(run.study)
            and required_parameters.items() <= run.study.to_parameters().items()
            and run.study.learners >= plan.study.learners
            # The verdicts scale our sampling error to the paper's, which needs equal learners per teacher.
            and len(set(run.teachers.values())) == 1
        ]
        if finished := [run for run in matches if run.row.status == "finished"]:
            return min(finished, key=lambda run: run.study.learners)
        if interrupted := [
            run for run in matches if run.row.status == "interrupted" and "reproduce" in run.read_tags()
        ]:
            return execution.resume_runs(self.store, interrupted[-1].run_id, self.resources)[0]
        return execution.start_runs(self.store, [replace(plan, tags=["reproduce"])], self.resources)[0]
