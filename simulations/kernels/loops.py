"""Two iterators for compiled loops that typically run once or twice.

LLVM unrolls a loop over `range`, and the branches that unrolling adds cost more than the body of such a loop.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl


def iter_range(start: int, stop: int, step: int) -> Iterator[int]:
    """A do-while `range` that is never unrolled: it yields `start` even if `start` is not below `stop`."""
    raise NotImplementedError("iter_range can be called only from compiled code.")


def iter_set_bits(bits: int) -> Iterator[int]:
    """Yield the indices of the set bits, in ascending order."""
    raise NotImplementedError("iter_set_bits can be called only from compiled code.")


class _LoopType(types.SimpleIteratorType):
    def __init__(self, name: str) -> None:
        super().__init__(name, types.int64)


@extending.register_model(_LoopType)
class _LoopModel(extending.models.StructModel):
    def __init__(self, manager: Any, numba_type: _LoopType) -> None:
        fields = [("state", types.EphemeralPointer(types.int64)), ("has_next", types.EphemeralPointer(types.int64))]
        super().__init__(manager, numba_type, [*fields, ("stop", types.int64), ("step", types.int64)])


_RANGE_LOOP, _SET_BITS_LOOP = _LoopType("iter_range"), _LoopType("iter_set_bits")
extending.type_callable(iter_range)(lambda _: lambda start, stop, step: _RANGE_LOOP(*[types.int64] * 3))
extending.type_callable(iter_set_bits)(lambda _: lambda bits: _SET_BITS_LOOP(types.int64))


@extending.lower_builtin(iter_range, types.int64, types.int64, types.int64)
@extending.lower_builtin(iter_set_bits, types.int64)
def _emit_setup(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    loop = context.make_helper(builder, signature.return_type)
    loop.state = cgutils.alloca_once_value(builder, values[0])
    loop.has_next = cgutils.alloca_once_value(builder, values[0].type(1))
    if signature.return_type == _RANGE_LOOP:
        loop.stop, loop.step = values[1:]
    return loop._getvalue()


@extending.lower_builtin("iternext", _LoopType)
@iternext_impl(RefType.UNTRACKED)
def _emit_iteration(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    loop = context.make_helper(builder, signature.args[0], values[0])
    state = builder.load(loop.state)
    if signature.args[0] == _RANGE_LOOP:
        result.set_valid(cgutils.is_true(builder, builder.load(loop.has_next)))
        result.yield_(state)
        # Empty inline assembly is an optimization barrier: it hides the trip count from LLVM.
        barrier_type = ir.FunctionType(state.type, [state.type])
        next_state = builder.asm(barrier_type, "", "=r,0", [builder.add(state, loop.step)], side_effect=False)
        builder.store(builder.zext(builder.icmp_signed("<", next_state, loop.stop), state.type), loop.has_next)
    else:
        result.set_valid(cgutils.is_true(builder, state))
        result.yield_(builder.cttz(state, cgutils.false_bit))
        next_state = builder.and_(state, builder.sub(state, state.type(1)))
    builder.store(next_state, loop.state)
