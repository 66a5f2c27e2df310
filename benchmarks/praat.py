"""Time Praat's learner on a model's tableaux."""

import resource
import subprocess
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.model import Model
from stressdb.simulations.io.exports import render_praat
from stressdb.simulations.learners.registry import create_learner


def measure_words_per_second(study: Study, model: Model, teachers: list[str], seconds: float = 2.0) -> float:
    """Praat's bare learning loop, on one core: no SSE, no outcomes, and reading the files not counted.

    Every label is made as short as can be, and without hidden structure Praat learns from pairs: both speed it up.
    """
    tableaux = model.tableaux
    forms = [f"[{index:x}]" for index in range(len(tableaux.forms))]
    inputs = [f"{index:x}" for index in range(len(tableaux.inputs))]
    model = replace(
        model,
        tableaux=replace(
            tableaux, inputs=inputs, forms=forms, candidates=[forms[f] for f in tableaux.form_of_candidate]
        ),
    )
    theory = create_learner(study, model).grammar
    noise = study.learning.noise if theory.is_sampled else 0
    rate, words = study.learning.rate, min(study.words, 10_000, max(50, int(2e9 / tableaux.violations.size)))
    mean, sd = (12.88, 8) if isinstance(study.learning.initial, str) else (study.learning.initial, 0)
    chosen, elapsed_seconds, word_count = teachers[:: -(-len(teachers) // 6)], 0.0, 0
    for teacher in chosen:
        with TemporaryDirectory() as directory:
            files = render_praat(model, [teacher], theory.praat_strategy, np.zeros(len(tableaux.constraints)))
            for suffix, text in files.items():
                Path(directory, f"study{suffix}").write_text(text)
            grammar, data = files
            learn = (
                f'Learn: {noise}, "Symmetric all", {rate}, {words}, 1, 1, 0, "no", 1'
                if data == ".PairDistribution"
                else f'Learn from partial outputs: 1, {noise}, "Symmetric all", {rate}, {words}, 1, 1, 0, "no", 1, 0'
            )
            Path(directory, "learn.praat").write_text(f"""
                grammar = Read from file: "study{grammar}"
                data = Read from file: "study{data}"
                spent = 0
                learners = 0
                while spent < {seconds / len(chosen)}
                    selectObject: grammar
                    {f"Reset to random ranking: {mean}, {sd}" if sd else f"Reset all rankings: {mean}"}
                    plusObject: data
                    stopwatch
                    {learn}
                    spent += stopwatch
                    learners += 1
                endwhile
                writeInfoLine: spent, " ", learners
            """)
            wall, cpu = time.perf_counter(), _get_child_cpu_seconds()
            printed = subprocess.run(
                ["praat_nogui", "--run", "learn.praat"], cwd=directory, capture_output=True, text=True, check=True
            )
            # Praat's stopwatch also counts the time that it waits for a busy core.
            busy = min(1, (_get_child_cpu_seconds() - cpu) / (time.perf_counter() - wall))
        elapsed, learners = printed.stdout.split()
        elapsed_seconds, word_count = elapsed_seconds + busy * float(elapsed) / int(learners), word_count + words
    return word_count / elapsed_seconds


def _get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
