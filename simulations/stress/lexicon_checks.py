"""Show how a word list was read, and reject one whose usable words are no fair sample."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.formatting import format_truncated_list, pluralize
from stressdb.simulations.io.lexicon.symbols import Shape
from stressdb.simulations.io.lexicon.word_lists import ExcludedWord, Word, WordList

UNSTRESSED_REASON = "with no primary stress"
DEFAULT_MAX_EXCLUDED = 0.1
MIN_EXCLUDED_COUNT = 5
SMALL_COUNT_LIMITS = 0.5, 0.75
"""The shares of the words and of the tokens that fewer than MIN_EXCLUDED_COUNT excluded words may have."""
MAX_SHOWN_SHAPES, EXAMPLE_COUNT = 10, 4


def summarize_exclusions(excluded_words: Sequence[ExcludedWord]) -> list[str]:
    """A note for each reason, with its word count and up to three examples."""
    examples_by_reason = defaultdict(list)
    for line, text, reason, _ in sorted(excluded_words):
        examples_by_reason[reason].append(f"{text if len(text) <= 30 else text[:30] + '…'} (line {line})")
    return [
        f"Left out, {pluralize(len(examples), 'word')} {reason}: {format_truncated_list(examples, 3)}."
        for reason, examples in examples_by_reason.items()
    ]


def check_sample(
    used: Sequence[Word], excluded: Sequence[ExcludedWord], max_share: float | None, by_types: bool
) -> None:
    """Raise if too many words, or words of too much frequency, are excluded.

    Monosyllables are not counted as used, since they need no marks and would hide the loss of the other words.
    """
    if not excluded:
        return
    informative = [word for word in used if len(word.shape.syllables) > 1]
    lost_tokens = 0 if by_types else sum(word.frequency for word in excluded if not math.isnan(word.frequency))
    token_share = lost_tokens / (lost_tokens + sum(word.frequency for word in informative)) if lost_tokens else 0
    default_limits = SMALL_COUNT_LIMITS if len(excluded) < MIN_EXCLUDED_COUNT else (DEFAULT_MAX_EXCLUDED,) * 2
    shares = {
        "words of more than one syllable": len(excluded) / (len(excluded) + len(informative)),
        "tokens of more than one syllable": token_share,
    }
    for (unit, share), default_limit in zip(shares.items(), default_limits, strict=True):
        if share <= (limit := default_limit if max_share is None else max_share):
            continue
        is_unstressed = any(word.reason == UNSTRESSED_REASON for word in excluded)
        advice = " If a word with no mark has a default stress, set lexicon.unmarked." if is_unstressed else ""
        raise StressdbError(
            f"{share:.0%} of the {unit} cannot be used, so the rest may be no fair sample. "
            f"{' '.join(summarize_exclusions(excluded)[:5])}{advice} Correct or remove those words. To accept their "
            f"loss, raise lexicon.max_excluded from {limit:g}."
        )


def describe_readings(word_list: WordList, used: Sequence[Word]) -> Iterator[tuple[str, str, str]]:
    """Yield (subject, finding, detail) for the commonest shapes, with evenly spaced examples, and the assumptions."""
    words_by_shape: dict[Shape, list[Word]] = defaultdict(list)
    for word in used:
        shape = word.shape if len(word.shape.stress) > 1 else word.shape._replace(stress="1")
        words_by_shape[shape].append(word._replace(shape=shape))
    ranked = sorted(words_by_shape.items(), key=lambda item: -len(item[1]))
    for shape, words in ranked[:MAX_SHOWN_SHAPES]:
        examples = words[:: max(1, len(words) // EXAMPLE_COUNT)][:EXAMPLE_COUNT]
        yield " ".join(shape), pluralize(len(words), "word"), "  ".join(map(word_list.format_word, examples))
    if others := ranked[MAX_SHOWN_SHAPES:]:
        yield f"{len(others):,} rarer", pluralize(sum(len(words) for _, words in others), "word"), ""
    if any(word.transcription_index is not None for word in used):
        yield from ((subject, "assumed", detail) for subject, detail in word_list.describe_assumptions().items())
