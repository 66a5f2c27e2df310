"""Extract the source text of a user's function or class, to store with a run."""

import ast
import functools
import inspect
import linecache
import re
import textwrap
from typing import Any

from stressdb.simulations.learners.user_code.bytecode import iterate_code_objects, normalize_code


def get_source_text(definition: Any) -> str | None:
    """Return the source of `definition`, preceded by the functions, classes and numbers of its file that it names.

    The rest of the file is omitted, since it may hold passwords. Return None if there is no source, as in the REPL.
    """
    parts: dict[int, str] = {}
    _collect_definitions(definition, parts, set())
    return "\n\n".join(dict.fromkeys(parts.values())) + "\n" if parts else None


def _collect_definitions(definition: Any, parts: dict[int, str], visited_ids: set[int]) -> None:
    if id(definition) in visited_ids:
        return
    visited_ids.add(id(definition))
    functions = _list_functions(definition)
    if not (text := get_definition(definition)):
        return
    namespace = dict(functions[0].__globals__)
    for function in functions:
        namespace |= inspect.getclosurevars(function).nonlocals
    for name in dict.fromkeys(re.findall(r"(?<![\w.])[^\W\d]\w*", text)):
        value = namespace.get(name)
        if isinstance(value, int | float):
            parts[hash(name)] = f"{name} = {value!r}"
        elif any(function.__globals__ is functions[0].__globals__ for function in _list_functions(value)):
            _collect_definitions(value, parts, visited_ids)
    parts[id(definition)] = text


def _list_functions(definition: Any) -> list[Any]:
    """List `definition` if it is a function, or the methods in its namespace if it is a class."""
    if isinstance(definition, functools.partial):
        return _list_functions(definition.func)
    members = list(vars(definition).values()) if isinstance(definition, type) else [definition]
    unwrapped = (inspect.unwrap(member) for member in members if callable(member))
    return [function for function in unwrapped if inspect.isfunction(function)]


def get_definition(definition: Any) -> str | None:
    """Return the source of a function or class. None if there is none, or if its file was edited after the import."""
    if not (functions := _list_functions(definition)):
        return None
    code = functions[0].__code__
    linecache.checkcache(code.co_filename)
    try:
        # `inspect.getsource` cannot locate a class in a notebook or in a file run by `runpy`, but can its methods.
        lines, _ = inspect.findsource(code)
        tree = ast.parse("".join(lines))
        compiled = [*iterate_code_objects(compile(tree, code.co_filename, "exec"))]
    except OSError, SyntaxError:
        return None
    for loaded in (function.__code__ for function in functions if function.__code__.co_filename == code.co_filename):
        on_disk = (other for other in compiled if other.co_firstlineno == loaded.co_firstlineno)
        if normalize_code(loaded) not in map(normalize_code, on_disk):
            return None
    if isinstance(definition, type):
        first_line = vars(definition).get("__firstlineno__", 0)
    elif code.co_name == "<lambda>":  # `inspect` would return the whole statement, which may hold a password.
        lambdas = (node for node in ast.walk(tree) if isinstance(node, ast.Lambda))
        return "\n".join(ast.unparse(node) for node in lambdas if node.lineno == code.co_firstlineno)
    else:
        first_line = code.co_firstlineno
    block = inspect.getblock(lines[first_line - 1 :]) if first_line else []
    if not first_line <= code.co_firstlineno < first_line + len(block):  # The method is defined outside the class.
        return None
    while block[-1].lstrip().startswith("#") or not block[-1].strip():
        block.pop()
    return textwrap.dedent("".join(block)).rstrip()
