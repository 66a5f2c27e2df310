"""The import graph of the source, read statically, so that lazy and function-level imports count too."""

import ast
from importlib.util import resolve_name

from support import ROOT

SOURCE_DIRECTORIES = ["api", "cli", "migrations", "simulations", "tracker"]


def get_module_name(file):
    """Return the installed name of a source file, ending in `.__init__` for a package."""
    return ".".join(["stressdb", *file.relative_to(ROOT).with_suffix("").parts]).replace("stressdb.api.", "stressdb.")


def read_imports():
    """Return each source module's imports, as absolute dotted names. `from a import b` gives `a.b`."""
    imports = {}
    for file in (file for directory in SOURCE_DIRECTORIES for file in (ROOT / directory).rglob("*.py")):
        module = get_module_name(file)
        imports[module] = set()
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imports[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
                imports[module] |= {f"{base}.{alias.name}" for alias in node.names}
    return imports
