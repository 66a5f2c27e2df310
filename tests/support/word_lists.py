"""Read word lists without compiling a study."""

from pathlib import Path

from stressdb.simulations.config.word_list_settings import ReadingSettings
from stressdb.simulations.io.lexicon.layouts import Entry, read_entries
from stressdb.simulations.io.lexicon.word_lists import parse_entries


def read_word_list(path, heavy="both", **settings):
    _, entries_by_language, notes = read_entries(Path(path), ReadingSettings(**settings))
    word_list = parse_entries(entries_by_language[""], ReadingSettings(**settings), heavy)
    word_list.notes[:0] = notes
    return word_list


def parse_words(texts, heavy="both", **settings):
    entries = [Entry(line, pronunciation=text) for line, text in enumerate(texts, 1)]
    return parse_entries(entries, ReadingSettings(**settings), heavy)


def describe_words(word_list):
    """Return each line's weights and stresses, or the reason for its exclusion."""
    results = {word.line: " ".join(word.shape) for word in word_list.words}
    results |= {word.line: word.reason for word in word_list.excluded_words}
    return [results[line] for line in sorted(results)]
