"""SIMD vector types and primitives for numba.

They lower to LLVM vectors, which compile for any CPU. Unlike auto-vectorization, explicit vectors need no fast-math:
every lane rounds identically, so a learner's result does not depend on its lane.

`+`, `-`, `*`, `/` and `maximum` are elementwise, and a scalar second operand is broadcast. Offsets count elements from
the start of a contiguous array, and have no bounds check. Each primitive's docstring gives its signature in compiled
code.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numpy.typing import DTypeLike, NDArray

Lanes = Any

Width = tuple[bool, ...]
"""A lane count, encoded as a tuple's length. The length is part of the type, so numba specializes for each width."""

NARROW: Width = (False,) * 8
WIDE: Width = (False,) * 16
WIDEST: Width = (False,) * 32

INT32 = ir.IntType(32)
as_int = cast(Callable[[Any], int], np.int64)
"""Cast to a signed integer. In numba, arithmetic that mixes signed and unsigned integers gives floats."""


def allocate_aligned(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Allocate zeros aligned to a 64-byte cache line, so that no vector straddles two lines."""
    size = np.dtype(dtype).itemsize * (shape if isinstance(shape, int) else math.prod(shape))
    memory = np.zeros(size + 64, dtype=np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


class _LanesType(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


@extending.register_model(_LanesType)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _LanesType) -> None:
        super().__init__(
            manager, numba_type, ir.VectorType(manager.lookup(numba_type.dtype).get_value_type(), numba_type.width)
        )


class Call:
    """A call site of a primitive, with helpers that emit its LLVM IR."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.argument_types, self.values = context, builder, signature.args, values
        self.result_type = context.get_value_type(signature.return_type)

    def shuffle(self, first: Any, second: Any, order: list[int]) -> Any:
        return self.builder.shuffle_vector(first, second, ir.VectorType(INT32, len(order))(order))

    def broadcast(self, scalar: Any, width: int) -> Any:
        vector = self.builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, INT32(0))
        return self.shuffle(vector, vector, [0] * width)

    def get_lanes(self, argument: int) -> Any:
        """The argument at index `argument`, as a vector of the first argument's type. A scalar is broadcast."""
        value, numba_type, first_type = self.values[argument], self.argument_types[argument], self.argument_types[0]
        if isinstance(numba_type, _LanesType):
            return value
        return self.broadcast(self.context.cast(self.builder, value, numba_type, first_type.dtype), first_type.width)

    def get_scalar(self, argument: int, dtype: Any) -> Any:
        return self.context.cast(self.builder, self.values[argument], self.argument_types[argument], dtype)

    def get_address(self, vector: Any) -> Any:
        """A pointer to a `vector`, from the first two arguments: an array and an offset."""
        data = self.context.make_array(self.argument_types[0])(self.context, self.builder, self.values[0]).data
        return self.builder.bitcast(self.builder.gep(data, [self.get_scalar(1, types.intp)]), vector.as_pointer())

    def emit_maximum(self, a: Any, b: Any) -> Any:
        return self.call_intrinsic("maxnum", a, b, fastmath=["nnan"])

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        return self.call_intrinsic("fmuladd", a, b, c)

    def call_intrinsic(self, name: str, *operands: Any, **flags: Any) -> Any:
        vector = operands[0].type
        name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
        signature = ir.FunctionType(vector, [vector] * len(operands))
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, signature, name), operands, **flags
        )

    def reduce(self, combine: Callable[[Any, Any], Any]) -> Any:
        """Reduce the first argument's lanes to a scalar, with a binary tree of `combine`."""
        value, width = self.values[0], self.argument_types[0].width
        while width > 1:
            width //= 2
            value = combine(*(self.shuffle(value, value, list(range(start, start + width))) for start in (0, width)))
        return self.builder.extract_element(value, INT32(0))


def define_primitive(infer_type: Callable[..., Any]) -> Callable[[Callable[[Call], Any]], Any]:
    """Turn a function that emits LLVM IR into a primitive. `infer_type` maps argument types to the result type."""

    def register(generate: Callable[[Call], Any]) -> Any:
        def raise_not_compiled(*arguments: Any) -> Any:
            raise NotImplementedError(f"{generate.__name__} can be called only from compiled code.")

        extending.type_callable(raise_not_compiled)(lambda _: infer_type)
        extending.lower_builtin(raise_not_compiled, types.VarArg(types.Any))(
            lambda *arguments: generate(Call(*arguments))
        )
        return raise_not_compiled

    return register


def _define_operator(operation: Any, instruction: str) -> None:
    def infer_type(a: Any, b: Any) -> Any:
        return a if isinstance(a, _LanesType) else None

    def generate(*arguments: Any) -> Any:
        call = Call(*arguments)
        return getattr(call.builder, instruction)(call.get_lanes(0), call.get_lanes(1))

    extending.type_callable(operation)(lambda _: infer_type)
    for second in (_LanesType, types.Number):
        extending.lower_builtin(operation, _LanesType, second)(generate)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@define_primitive(lambda array, offset, width: _LanesType(array.dtype, len(width)))
def load(call: Call) -> Any:
    """load(array, offset, width) reads a vector."""
    return call.builder.load(call.get_address(call.result_type), align=1)


@define_primitive(lambda scalar, width: _LanesType(scalar, len(width)))
def broadcast(call: Call) -> Any:
    """broadcast(scalar, width) has `scalar` in every lane."""
    return call.broadcast(call.values[0], call.result_type.count)


@define_primitive(lambda lanes: _LanesType(types.float32, lanes.width))
def to_float32(call: Call) -> Any:
    """to_float32(lanes) converts a vector of integers or float64."""
    if isinstance(call.argument_types[0].dtype, types.Integer):
        return call.builder.sitofp(call.values[0], call.result_type)
    return call.builder.fptrunc(call.values[0], call.result_type)


@define_primitive(lambda array, offset, lanes: types.none if array.dtype == lanes.dtype else None)
def store(call: Call) -> Any:
    """store(array, offset, lanes) writes a vector."""
    call.builder.store(call.values[2], call.get_address(call.values[2].type), align=4)
    return call.context.get_dummy_value()


@define_primitive(lambda a, b, c: a)
def multiply_add(call: Call) -> Any:
    """multiply_add(a, b, c) is a × b + c."""
    return call.multiply_add(call.get_lanes(0), call.get_lanes(1), call.get_lanes(2))


@define_primitive(lambda a, b: a)
def maximum(call: Call) -> Any:
    """maximum(a, b) is the elementwise maximum."""
    return call.emit_maximum(call.get_lanes(0), call.get_lanes(1))


@define_primitive(lambda lanes: lanes.dtype)
def reduce_max(call: Call) -> Any:
    """reduce_max(lanes) is the maximum over the lanes, as a scalar."""
    return call.reduce(call.emit_maximum)


@define_primitive(lambda lanes: lanes.dtype)
def reduce_sum(call: Call) -> Any:
    """reduce_sum(lanes) is the sum over the lanes, as a scalar."""
    return call.reduce(call.builder.fadd)


@define_primitive(lambda a, b, if_true, if_false: a)
def select_at_least(call: Call) -> Any:
    """select_at_least(a, b, if_true, if_false) is `if_true` in the lanes where a ≥ b, and `if_false` elsewhere."""
    mask = call.builder.fcmp_ordered(">=", call.get_lanes(0), call.get_lanes(1))
    return call.builder.select(mask, call.get_lanes(2), call.get_lanes(3))


@define_primitive(lambda outside, inside, start, count: outside)
def select_range(call: Call) -> Any:
    """select_range(outside, inside, start, count) is `inside` in `count` lanes from `start`, which may be negative."""
    width = call.argument_types[0].width
    start, count = (call.broadcast(call.get_scalar(argument, types.int32), width) for argument in (2, 3))
    relative_lanes = call.builder.sub(ir.VectorType(INT32, width)(list(range(width))), start)
    return call.builder.select(
        call.builder.icmp_unsigned("<", relative_lanes, count), call.get_lanes(1), call.get_lanes(0)
    )


@define_primitive(lambda odds, uniform: types.Tuple([types.intp, odds.dtype]))
def choose_lane(call: Call) -> Any:
    """choose_lane(odds, uniform) samples a lane by inverting the prefix sum of `odds` at `uniform` × their total.

    It returns the lane, and the remainder after subtracting the odds of the preceding lanes. Regardless of rounding, a
    lane whose odds are 0 is never chosen.
    """
    builder, odds, width = call.builder, call.values[0], call.argument_types[0].width
    zero = odds.type([0.0] * width)

    def shuffle_up(value: Any, lane_count: int) -> Any:
        return call.shuffle(zero, value, list(range(width - lane_count, 2 * width - lane_count)))

    cumulative = odds
    for bit in range(width.bit_length() - 1):
        cumulative = builder.fadd(cumulative, shuffle_up(cumulative, 1 << bit))
    point = builder.fmul(call.shuffle(cumulative, cumulative, [width - 1] * width), call.get_lanes(1))
    remainder = builder.fsub(point, shuffle_up(cumulative, 1))
    is_eligible = builder.and_(builder.fcmp_ordered(">=", remainder, zero), builder.fcmp_ordered(">", odds, zero))
    bits = builder.zext(builder.bitcast(is_eligible, ir.IntType(width)), call.result_type.elements[0])
    leading_zeros = builder.ctlz(builder.or_(bits, bits.type(1)), cgutils.true_bit)
    lane = builder.sub(bits.type(bits.type.width - 1), leading_zeros)
    return cgutils.make_anonymous_struct(builder, [lane, builder.extract_element(remainder, lane)])


@define_primitive(lambda lanes: lanes)
def exp(call: Call) -> Any:
    """exp(x), as 2ⁿ × 2ᶠ with integer n and a Taylor series for |f| ≤ ½. It has no overflow check."""
    builder, x, numba_type = call.builder, call.values[0], call.argument_types[0]
    # Below `min_argument` the result is 0, which avoids slow subnormal numbers.
    mantissa_bits, degree, min_argument = (23, 5, -70.0) if numba_type.dtype == types.float32 else (52, 12, -700.0)
    integers = ir.VectorType(ir.IntType(numba_type.dtype.bitwidth), numba_type.width)

    def broadcast_constant(scalar: float) -> Any:
        return x.type([scalar] * numba_type.width)

    log2e = broadcast_constant(1 / math.log(2))
    # Adding this rounds to an integer, which is left in the low bits of the mantissa.
    rounding_constant = broadcast_constant(1.5 * 2**mantissa_bits)
    rounded = call.multiply_add(x, log2e, rounding_constant)
    fraction = call.multiply_add(x, log2e, builder.fsub(rounding_constant, rounded))
    terms, power = [broadcast_constant(math.log(2) ** n / math.factorial(n)) for n in range(degree + 1)], fraction
    while len(terms) > 1:  # Estrin's scheme, which has a shorter dependency chain than Horner's.
        pairs = [call.multiply_add(high, power, low) for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, power = pairs + terms[2 * len(pairs) :], builder.fmul(power, power)
    exponent = builder.shl(builder.bitcast(rounded, integers), integers([mantissa_bits] * numba_type.width))
    value = builder.bitcast(builder.add(builder.bitcast(terms[0], integers), exponent), x.type)
    return builder.select(
        builder.fcmp_ordered(">", x, broadcast_constant(min_argument)), value, broadcast_constant(0.0)
    )


@define_primitive(lambda array, offset: array.dtype)
def get_item(call: Call) -> Any:
    """get_item(array, offset) reads one element, without numba's check for a negative index."""
    return call.builder.load(call.get_address(call.result_type))


@define_primitive(lambda array, offset, scalar: types.none)
def set_item(call: Call) -> Any:
    """set_item(array, offset, scalar) writes one element."""
    scalar = call.get_scalar(2, call.argument_types[0].dtype)
    call.builder.store(scalar, call.get_address(scalar.type))
    return call.context.get_dummy_value()


@define_primitive(lambda scalar: types.int32 if scalar == types.float32 else None)
def cast_to_bits(call: Call) -> Any:
    """cast_to_bits(x) reinterprets a float32 as an int32: 2²³ × (127 + log₂ x), minus at most 2²³ × 0.087."""
    return call.builder.bitcast(call.values[0], call.result_type)


@define_primitive(lambda a, b: types.UniTuple(types.uint64, 2) if a == b == types.uint64 else None)
def multiply_wide(call: Call) -> Any:
    """multiply_wide(a, b) gives the high and low halves of the 128-bit product."""
    builder, int128 = call.builder, ir.IntType(128)
    product = builder.mul(*(builder.zext(value, int128) for value in call.values))
    halves = [builder.lshr(product, int128(64)), product]
    return cgutils.pack_array(builder, [builder.trunc(half, call.result_type.element) for half in halves])


@define_primitive(lambda a, b: types.int64)
def mask_at_least(call: Call) -> Any:
    """mask_at_least(a, b) has a bit set for each lane where a ≥ b."""
    mask = call.builder.fcmp_ordered(">=", call.get_lanes(0), call.get_lanes(1))
    return call.builder.zext(call.builder.bitcast(mask, ir.IntType(mask.type.count)), call.result_type)


@define_primitive(lambda bits: types.int64 if bits == types.int64 else None)
def count_trailing_zeros(call: Call) -> Any:
    """count_trailing_zeros(bits) is the index of the lowest set bit, or 64 if `bits` is 0."""
    return call.builder.cttz(call.values[0], cgutils.false_bit)


@define_primitive(lambda lanes: lanes)
def sqrt(call: Call) -> Any:
    """sqrt(lanes) is the elementwise square root."""
    return call.call_intrinsic("sqrt", call.values[0])


@define_primitive(lambda lanes: lanes if lanes.dtype == types.float32 else None)
def log(call: Call) -> Any:
    """log(x) for positive x = 2ⁿ × m, with integer n and m near 1: n × ln 2 + a series in (m − 1) / (m + 1)."""
    builder, x, width = call.builder, call.values[0], call.argument_types[0].width
    integers = ir.VectorType(INT32, width)

    def broadcast_constant(scalar: float) -> Any:
        return x.type([scalar] * width)

    bits, sqrt_half_bits = builder.bitcast(x, integers), int(np.float32(0.5**0.5).view(np.int32))
    n = builder.ashr(builder.sub(bits, integers([sqrt_half_bits] * width)), integers([23] * width))
    m = builder.bitcast(builder.sub(bits, builder.shl(n, integers([23] * width))), x.type)
    ratio = builder.fdiv(builder.fsub(m, broadcast_constant(1.0)), builder.fadd(m, broadcast_constant(1.0)))
    square, series = builder.fmul(ratio, ratio), broadcast_constant(2 / 7)
    for power in (5, 3, 1):
        series = call.multiply_add(series, square, broadcast_constant(2 / power))
    return call.multiply_add(builder.sitofp(n, x.type), broadcast_constant(math.log(2)), builder.fmul(series, ratio))


@define_primitive(lambda bits: bits if isinstance(bits, types.Integer) else None)
def count_bits(call: Call) -> Any:
    """count_bits(bits) is the number of set bits."""
    return call.builder.ctpop(call.values[0])
