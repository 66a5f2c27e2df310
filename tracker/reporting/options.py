"""Command-line options that several analyses share."""

from stressdb.tracker.analysis import published
from stressdb.tracker.reporting.interface import Option
from stressdb.tracker.store.stored_run import StoredRun

TEACHERS = Option("teachers", "names", "Only these teachers. May be repeated, or have commas.", "NAME", ("--teacher",))
GENERATION = Option("generation", "integer", "In chains, which generation: by default the last.", "G")
ASSUME_INDEPENDENT = Option(
    "assume_independent",
    "flag",
    "For an exact fit, treat every token as independent, as other tools do.",
    "",
    ("--assume-independent",),
)
COUNTS = Option(
    "counts",
    "text",
    f"{', '.join(published.get_named_counts())}, "
    "or a file with a row for each group or language: by default the study's.",
    "SOURCE",
)
GAP_GROUPS = Option("groups", "names", "The groups to count; 4+ is size 4 or more.", "A,B", ("--groups", "--sizes"))
START = Option("start", "shares", "Start from these languages, not evenly from the teachers.", "LANGUAGE[=SHARE]")


def format_generation_suffix(run: StoredRun, generation: int) -> str:
    """Return a suffix for a finding's title that names `generation`, or "" if the run has only one."""
    return f" in generation {generation:,}" if run.transmission.generation_count > 1 else ""
