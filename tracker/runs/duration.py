"""Estimate how long planned runs will take, and warn before a long simulation."""

import logging
from collections.abc import Sequence

from stressdb.simulations.core.formatting import pluralize
from stressdb.simulations.engine.transmission import create_transmission
from stressdb.simulations.learners.registry import create_learner
from stressdb.tracker.store.writer import NewRun

WARNING_THRESHOLD_SECONDS = 1_800


def warn_if_long(runs: Sequence[NewRun], core_count: int) -> None:
    seconds = [_estimate_cpu_seconds(run) / min(core_count, sum(run.learners.values())) for run in runs]
    if sum(seconds) < WARNING_THRESHOLD_SECONDS:
        return
    hours, slowest_study = sum(seconds) / 3_600, runs[seconds.index(max(seconds))].study
    rounded_duration = float(f"{hours if hours < 72 else hours / 24:.2g}")
    has_several_algorithms = len({run.study.learning.algorithm for run in runs}) > 1
    logging.getLogger("stressdb").warning(
        "This will take %s %s %s on %s, by a rough estimate%s. Fewer learners, words or teachers would shorten it. "
        "Ctrl-C stops it, and `stressdb resume` continues it.",
        "about" if slowest_study.learning.stop_every == "never" else "up to",
        f"{rounded_duration:,g}",
        "hours" if hours < 72 else "days",
        pluralize(core_count, "core"),
        f", most of it for {slowest_study.learning.algorithm}" if has_several_algorithms else "",
    )


def _estimate_cpu_seconds(run: NewRun) -> float:
    replicate_count = sum(run.learners.values()) - (sum(run.parent.teachers.values()) if run.parent else 0)
    word_count = replicate_count * create_transmission(run.study).learners_per_replicate * run.study.words
    return word_count * create_learner(run.study, run.model).seconds_a_word()
