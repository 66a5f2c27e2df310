"""Generate a report's methods paragraph from a run's stored settings."""

from pathlib import Path

import numpy as np

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.formatting import pluralize
from stressdb.simulations.stress.lexicons import get_lexicon_rules
from stressdb.tracker.analysis import design_effects, exact_fits, published, weight_intervals
from stressdb.tracker.analysis.iterated_learning.transitions import get_default_start
from stressdb.tracker.analysis.success import describe_criterion, get_input_noun
from stressdb.tracker.reporting import applicability
from stressdb.tracker.store.stored_run import StoredRun

_CANDIDATE_DESCRIPTIONS = {
    "one-foot": "every placement of one monosyllabic, trochaic or iambic foot",
    "feet": "every parse into monosyllabic, trochaic and iambic feet and unfooted syllables, with one head foot",
    "one-stress": "every placement of one stress, with no feet",
    "strings": "every stress string with exactly one primary stress",
    "free-strings": "every stress string",
}
_SYLLABLE_WEIGHT_DESCRIPTIONS = {
    "both": "long and closed syllables as heavy",
    "long": "long syllables as heavy",
    "closed": "closed syllables as heavy",
    "none": "every syllable as light",
}
_HEAVY_SYLLABLE_DESCRIPTIONS = {
    "none": "no heavy syllable",
    "one": "at most one heavy (designated) syllable",
    "any": "any number of heavy syllables",
}


def describe_methods(run: StoredRun) -> str:
    sentences = [
        *_describe_learning(run),
        *_describe_outcomes(run),
        *([] if run.transmission.member_count > 1 else run.transmission.describe() or _describe_generation_fit(run)),
        *run.transmission.describe_channel(),
    ]
    if run.study.channel.is_noisy:
        sentences.append("Learners were scored against the forms as spoken, before any mishearing.")
    if run.row.until:
        sentences.append(
            "Learners were added in rounds, where they most narrowed that interval, "
            f"with a target of ±{run.row.until:.0%}."
        )
    return " ".join([*sentences, "All intervals are 95% intervals."])


def _describe_learning(run: StoredRun) -> list[str]:
    program = f"stressdb {run.read_attempts()[-1]['version.stressdb']} (seed {run.study.seed})"
    if run.is_exact:
        sentences = [f"We fitted the grammar with {program}.", *_describe_tableaux(run), run.learner.methods()]
        if run.model.has_tokens:
            sentences.append(_describe_inference(run))
        return sentences
    return [
        f"We simulated learners with {program}.",
        _describe_replicates(run),
        *(run.transmission.describe() if run.transmission.member_count > 1 else []),
        *(["In an update, the neighbor who spoke took the teacher's role."] if run.study.has_agents else []),
        *_describe_tableaux(run),
        run.learner.methods(),
    ]


def _describe_replicates(run: StoredRun) -> str:
    min_count, max_count = min(run.teachers.values()), max(run.teachers.values())
    count = f"{min_count:,} to {max_count:,}" if min_count < max_count else f"{max_count:,}"
    subject = f"Each of {len(run.teachers):,} teachers" if len(run.teachers) > 1 else "The teacher"
    subject = subject if run.transmission.has_teacher else "The study"
    if run.transmission.member_count == 1:
        return f"{subject} had {count} independent learners, who each {_describe_exposure(run)}."
    exposure = "" if run.study.has_agents else f", whose members each {_describe_exposure(run)}"
    return f"{subject} had {count} independent population{'s' if max_count > 1 else ''}{exposure}."


def _describe_inference(run: StoredRun) -> str:
    fit = exact_fits.load_fit(run, next(iter(run.teachers)))
    method = "Wald" if weight_intervals.has_wald_intervals(fit) else "profile-likelihood"
    effect = design_effects.compute_design_effect(fit, np.eye(len(fit.fixed_names)), assume_independent=False)
    sources = [f"within levels of {heading} (by a cluster jackknife)" for heading in sorted(effect.columns)]
    sources += ["within inputs (by Williams's dispersion)"] if effect.has_dispersion else []
    tests = ", and constraints likelihood-ratio tests. Both" if exact_fits.has_nested_models(run) else ", which"
    assumption = "assume independent responses"
    if sources:
        assumption = (
            f"were corrected by Rao and Scott's method for dependence {' and '.join(sources)}, "
            "for each value on which enough data bore"
        )
    return f"{fit.fitter.theory.value_name.capitalize()}s have {method} intervals{tests} {assumption}."


def _describe_outcomes(run: StoredRun) -> list[str]:
    study, sentences = run.study, []
    if not run.is_exact or len(run.teachers) > 1:
        subject, criterion = "An agent" if study.has_agents else "A learner", describe_criterion(study)
        sentences.append(f"{subject} succeeded if, at the end, {criterion} on every {get_input_noun(study)}.")
    if len(run.languages) > 1:
        distance = "likeliest under" if study.outcome.distance == "kl" else "with the least sum squared error from"
        weighting = "each input counted once" if study.outcome.likelihood == "types" else "inputs weighted by frequency"
        sentences.append(
            f"A learner's outcome was the one of {len(run.languages):,} languages {distance} its final grammar, "
            f"with {weighting}."
        )
    if study.typology.factorial != "none":
        grammar_noun = "ranking" if study.typology.factorial == "ot" else "weighting"
        generated_count = sum(language.volume is not None and not language.same_as for language in run.languages)
        sentences.append(
            f"The languages included {generated_count:,} that some {grammar_noun} of the constraints generates."
        )
    return sentences


def _describe_generation_fit(run: StoredRun) -> list[str]:
    if not applicability.should_report_fit(run):
        return []
    source = published.describe_counts_source(run.study)
    teachers = "teachers" if len(get_default_start(run)) == len(run.teachers) else "listed teachers"
    return [
        f"Later generations are powers of the confusion matrix, from an even start over the {teachers}, "
        f"and their number was fitted to {source} counts by least squares over 1 to 10,000. "
        "Its intervals come from resampling each row from a Dirichlet distribution. "
        "The evidence is the counts' multinomial likelihood, averaged over those resamples and over a prior on the "
        "generation g in proportion to 1/g."
    ]


def _describe_exposure(run: StoredRun) -> str:
    verb, exposure = "heard" if run.unit == "word" else "took", pluralize(run.study.words, run.unit)
    stop_every = run.study.learning.stop_every
    if isinstance(stop_every, str):
        return f"{verb} {exposure}"
    return f"{verb} up to {exposure}, stopping at success, which was tested every {pluralize(stop_every, run.unit)}"


def _describe_tableaux(run: StoredRun) -> list[str]:
    study, tableaux, constraints = run.study, run.model.tableaux, run.model.tableaux.constraints
    constraint_list = f" ({', '.join(constraints)})" if len(constraints) <= 20 else ""
    size = (
        f"The tableaux had {len(tableaux.inputs):,} inputs, {len(tableaux.candidates):,} candidates and "
        f"{len(constraints):,} constraints{constraint_list}."
    )
    if study.tableaux.file:
        return [size, _describe_tableau_file(run)]
    grammar = study.grammar
    # Each definition is followed by the constraints that it applies to.
    definitions = [
        (
            f"AlignHead was counted from the {'head foot' if grammar.align_head == 'foot' else 'stressed syllable'}",
            "AlignHeadLeft",
            "AlignHeadRight",
        ),
        (f"*Lapse counted {'runs' if grammar.lapse == 'run' else 'pairs'} of unstressed syllables", "*Lapse"),
        (f"a monosyllabic foot violated {grammar.monosyllable} of Iamb and Trochee", "Iamb", "Trochee"),
        (f"FtBin counted {'syllables' if grammar.ftbin == 'syllable' else 'moras'}", "FtBin"),
    ]
    has_table_languages = study.typology.table or any(rule.rule == "table" for rule in study.languages.values())
    clauses = "; ".join(definition for definition, *names in definitions if set(names) & set(constraints))
    return [
        _describe_inputs(study),
        *(["Languages given as tables had their own inputs and frequencies."] if has_table_languages else []),
        f"The candidates were {_CANDIDATE_DESCRIPTIONS[grammar.candidates]}.",
        size,
        *([f"{clauses[0].upper()}{clauses[1:]}."] if clauses else []),
    ]


def _describe_tableau_file(run: StoredRun) -> str:
    if run.transmission.has_teacher:
        file_teachers = [language.name for language in run.languages[: run.model.file_teacher_count]]
        if run.teachers.keys() <= set(file_teachers):
            return "They came from a file, as did the frequency of each form."
        sources = "the file, the study's settings or" if file_teachers else "the study's settings or"
        return f"They came from a file. The teachers' forms came from {sources} the factorial typology."
    frequencies = run.transmission.get_input_frequencies(run.model, run.study.placeholder_teacher)
    if np.allclose(frequencies, frequencies[0]):
        return "They came from a file, and the inputs were equally frequent."
    return "They came from a file, as did the frequency of each input."


def _describe_inputs(study: Study) -> str:
    lengths, rules = study.lengths, get_lexicon_rules(study)
    length_range = f"Words had {lengths.min} to {lengths.max} syllables"
    lexicons = [f"{Path(str(rule.file)).name}, counted by {rule.by}" for rule in rules.values()]
    if study.takes_shapes_from_lexicon:
        lexicons = [
            f"{lexicon}, with {_SYLLABLE_WEIGHT_DESCRIPTIONS[str(rule.heavy)]}"
            for lexicon, rule in zip(lexicons, rules.values(), strict=True)
        ]
        return f"{length_range}. Their shapes and frequencies were those of {'; and of '.join(lexicons)}."
    if lexicons:
        distribution = f"as often as in {'; and '.join(lexicons)}"
    elif lengths.frequencies:
        distribution = "by given frequencies"
    elif lengths.distribution == "uniform":
        distribution = "uniformly"
    else:
        distribution = f"in proportion to {lengths.base:g}⁻ⁿ"
    return f"{length_range}, with lengths drawn {distribution}, and {_HEAVY_SYLLABLE_DESCRIPTIONS[study.inputs.heavy]}."
