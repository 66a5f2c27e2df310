"""Format lists and counts for messages."""

from collections.abc import Sequence


def format_truncated_list(names: Sequence[str], max_count: int = 5) -> str:
    """Join the first `max_count` names, and append the number omitted."""
    omitted_count = len(names) - max_count
    return ", ".join(names[:max_count]) + (f" and {omitted_count:,} more" if omitted_count > 0 else "")


def pluralize(count: int, noun: str) -> str:
    """Format a count with its regular noun, as in "1 word" or "1,000 words"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
