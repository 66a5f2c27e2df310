"""How often intervals cover a true weight of 0, and tests reject it, on simulated experiments."""

from collections.abc import Iterator
from pathlib import Path

from rows import format_header, format_row
from support.simulated_trials import NO_FLOOR, Experiment, measure_rates

REPLICATE_COUNT = 400
CROSSED = {"speaker_count": 20, "word_count": 24, "token_count": 4, "has_item_column": True}
CASES = {
    "40 words, independent": (Experiment(), {}),
    "40 words that differ": (Experiment(word_sd=1), {}),
    "… with four candidates": (Experiment(word_sd=1, candidate_count=4), {}),
    "… with a prior": (Experiment(word_sd=1), {"prior.sd": 1}),
    "200 Zipfian words, independent": (Experiment(word_count=200, is_zipfian=True), {}),
    "200 Zipfian words that differ": (Experiment(word_count=200, is_zipfian=True, word_sd=1), {}),
    "10 words, independent": (Experiment(word_count=10), {}),
    "10 words that differ": (Experiment(word_count=10, word_sd=1), {}),
    "20 speakers × 24 items, independent": (Experiment(**CROSSED), {}),
    "20 speakers × 24 items, both differ": (Experiment(**CROSSED, word_sd=0.5, speaker_sds=(1, 0, 1)), {}),
    "6 speakers × 24 items, both differ": (
        Experiment(**CROSSED | {"speaker_count": 6}, word_sd=0.5, speaker_sds=(1, 0, 1)),
        {},
    ),
    "20 × 24, with the right effects": (
        Experiment(**CROSSED, item_sds=(0, 0, 0.5), speaker_sds=(0, 0, 1)),
        {"effects.speaker": "*C", "effects.item": "*C"},
    ),
    "20 × 24, with too few effects": (
        Experiment(**CROSSED, word_sd=0.5, speaker_sds=(1, 0, 1)),
        {"effects.speaker": "*A"},
    ),
}


def run_benchmark(directory: Path) -> Iterator[str]:
    yield from format_header("Data", "Coverage, %", "p < 0.05, %", "Coverage if independence is assumed", "Width ratio")
    for title, (experiment, settings) in CASES.items():
        rates = measure_rates(experiment, REPLICATE_COUNT, NO_FLOOR | settings)
        default, independent = rates.loc["default"], rates.loc["independent"]
        percentages = (100 * share for share in (default.coverage, default.rejections, independent.coverage))
        yield format_row(title, *percentages, default.width / independent.width)
