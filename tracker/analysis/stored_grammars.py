"""Evaluate a run's stored grammars. If that would be slow, only each teacher's first replicates are evaluated."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from numbers import Integral
from typing import NamedTuple

import numpy as np

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.engine.outcomes import NO_OUTCOME, OutcomeClassifier, compute_input_weights
from stressdb.simulations.grammars.sampled import SampledGrammar
from stressdb.tracker.store.generation_weights import read_grammars
from stressdb.tracker.store.stored_run import StoredRun

MAX_COST = 20_000_000
"""The default limit for one generation or step, in evaluations of a candidate."""
GRAMMAR_COST = 500
"""The cost of reading one grammar, in the same unit."""
MIN_REPLICATES = 8
"""The minimum for each teacher. A median needs 6 to have an interval."""


class Evaluation(NamedTuple):
    """Some consecutive replicates of one teacher, at one time."""

    teacher: str
    time: int
    outcomes: Integers
    """Replicates × members: language indices, or NO_OUTCOME unless the run has populations and several languages."""
    log_odds: Floats
    """Rows × learners, as `Grammar.log_odds` returns them."""


def get_sample_size(run: StoredRun) -> int | None:
    """Return the number of evaluations that estimate a grammar's probabilities, or None if they are exact."""
    grammar = run.learner.batch_grammar
    return grammar.final_sample_size if isinstance(grammar, SampledGrammar) and grammar.is_sampled else None


def choose_replicate_counts(
    run: StoredRun, teachers: Sequence[str], learners: int | None, cost_factor: float = 1, uses_samples: bool = True
) -> dict[str, int]:
    """Return how many replicates of each teacher to evaluate: up to `learners`, or by default within MAX_COST."""
    check_learners(learners)
    if learners is None:
        evaluation_count = (get_sample_size(run) or 1) if uses_samples else 1
        grammar_cost = GRAMMAR_COST + len(run.model.tableaux.candidates) * evaluation_count
        replicate_cost = cost_factor * grammar_cost * run.transmission.member_count
        learners = max(MIN_REPLICATES, int(MAX_COST / replicate_cost / len(teachers)))
    return {teacher: min(learners, run.teachers[teacher]) for teacher in teachers}


def check_learners(learners: object) -> None:
    if learners is not None and (not isinstance(learners, Integral) or int(learners) < 1):
        raise StressdbError(f"`learners` must be an integer of at least 1, got {learners!r}.")


def describe_subset(run: StoredRun, replicate_counts: Mapping[str, int]) -> str:
    """Return a noun phrase for the evaluated replicates, or "" if those are all of their teachers'."""
    if all(count == run.teachers[teacher] for teacher, count in replicate_counts.items()):
        return ""
    total, noun = max(run.teachers[teacher] for teacher in replicate_counts), run.transmission.replicate_noun
    owner = "each teacher's" if len(replicate_counts) > 1 else "the"
    return f"{owner} first {max(replicate_counts.values()):,} of {total:,} {noun}s"


def get_subset_notes(run: StoredRun, replicate_counts: Mapping[str, int], subject: str = "This is") -> list[str]:
    subset = describe_subset(run, replicate_counts)
    return [f"{subject} from {subset}; --learners sets how many."] if subset else []


def iter_evaluations(run: StoredRun, times: Sequence[int], replicate_counts: Mapping[str, int]) -> Iterator[Evaluation]:
    """Evaluate with the random streams of the simulation, so that final grammars have their stored outcomes."""
    grammar, transmission = run.learner.batch_grammar, run.transmission

    @lru_cache(maxsize=1)
    def get_classifier(teacher: str) -> OutcomeClassifier:
        weights = compute_input_weights(run.study.outcome, transmission.get_input_frequencies(run.model, teacher))
        return OutcomeClassifier(run.model, run.study.outcome, weights, grammar.row_of_form)

    for teacher, replicates, weights in read_grammars(run, times, replicate_counts):
        for time, grammars in zip(times, weights, strict=True):
            streams = transmission.create_streams(teacher, replicates, 1 if run.study.has_agents else time)
            log_odds = grammar.with_keys(streams.keys("samples")).log_odds(grammars)
            outcomes = np.full(len(grammars), NO_OUTCOME)
            if transmission.member_count > 1 and len(run.languages) > 1:
                outcomes = get_classifier(teacher).classify(log_odds, streams)
            yield Evaluation(teacher, time, outcomes.reshape(len(replicates), -1), log_odds)
