"""The pages of docs/, and the code that they show."""

import re
from pathlib import Path

from support import ROOT


def read_page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def read_code_blocks(name):
    return re.findall(r"```(\w+)\n(.*?)```", read_page(name), re.DOTALL)


def read_contributing_examples(kind):
    """The contributors' guide's "python" files or "diff" changes, by the path on each one's first line."""
    parts = [block.partition("\n") for language, block in read_code_blocks("contributing") if language == kind]
    return {heading.removeprefix("# "): content for heading, _, content in parts}


def write_example_learner():
    """Write the manual's example of a user-defined learner to the working directory."""
    (code,) = (block for language, block in read_code_blocks("learners") if language == "python" and "class " in block)
    Path("perceptron.py").write_text(code, encoding="utf-8")
    return "perceptron.py"
