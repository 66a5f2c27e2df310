"""Inspect code objects."""

import dis
from collections.abc import Iterator
from inspect import CO_VARARGS, CO_VARKEYWORDS
from types import CodeType
from typing import Any

_PADDING_OPCODES = {"EXTENDED_ARG", "NOP", "NOT_TAKEN", "PUSH_NULL"}
"""These depend on line breaks, or on whether the imports were compiled with the function, as in a file."""


def iterate_code_objects(code: CodeType) -> Iterator[CodeType]:
    """Yield `code` and every code object nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iterate_code_objects(constant)


def normalize_code(code: CodeType) -> str:
    """Serialize the signature and instructions, so that a function is equal in any file, line or notebook cell."""
    bytecode = dis.Bytecode(code)
    instructions = [instruction for instruction in bytecode if instruction.opname not in _PADDING_OPCODES]
    offsets = [instruction.offset for instruction in instructions]

    def get_index(offset: int) -> int:
        return sum(earlier < offset for earlier in offsets)

    body = [
        (step.opname, _format_operand(step.argval) if step.jump_target is None else get_index(step.jump_target))
        for step in instructions
    ]
    handlers = [
        (get_index(entry.start), get_index(entry.end), get_index(entry.target))
        for entry in bytecode.exception_entries  # type: ignore[attr-defined]
    ]
    signature = code.co_varnames, code.co_argcount, code.co_flags & (CO_VARARGS | CO_VARKEYWORDS)
    return repr((signature, body, handlers))


def _format_operand(operand: Any) -> str:
    if isinstance(operand, CodeType):
        return normalize_code(operand)
    return repr(sorted(map(repr, operand)) if isinstance(operand, frozenset) else operand)


def list_global_names(code: CodeType) -> list[str]:
    """List the global and built-in names that `code` reads."""
    steps = (step for nested in iterate_code_objects(code) for step in dis.get_instructions(nested))
    return sorted({step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")})


def list_imports(code: CodeType) -> Iterator[tuple[str, tuple[str, ...], int]]:
    """Yield the `name`, `fromlist` and `level` that each import statement passes to `__import__`."""
    for nested in iterate_code_objects(code):
        steps = [step for step in dis.get_instructions(nested) if step.opname not in _PADDING_OPCODES]
        for level, fromlist, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                yield step.argval, fromlist.argval or (), level.argval
