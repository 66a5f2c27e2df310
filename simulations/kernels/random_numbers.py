"""Counter-based random numbers for compiled code. Each is a function of a stream's key and an index in it."""

import math

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.kernels import lanes
from stressdb.simulations.kernels.compilation import compile_inline
from stressdb.simulations.kernels.lanes import NARROW, Lanes, as_int, load, store
from stressdb.simulations.kernels.loops import iter_range

NORMAL_BATCH_SIZE = 2 * len(NARROW)
"""The number of normal deviates that are generated together."""
_SINE_COEFFICIENTS = tuple(np.float32((-1) ** n / math.factorial(2 * n + 1)) for n in reversed(range(6)))
_COSINE_COEFFICIENTS = tuple(np.float32((-1) ** n / math.factorial(2 * n)) for n in reversed(range(7)))


@compile_inline
def draw_bits(key: np.uint64, counter_hash: np.uint64) -> np.uint64:
    """Draw 64 bits with the mixing function of wyrand (Wang Yi). For the n-th draw, pass `hash_counter(n)`."""
    high, low = lanes.multiply_wide(key ^ counter_hash, key ^ counter_hash ^ np.uint64(0xE7037ED1A0B428DB))
    return np.uint64(high ^ low)


@compile_inline
def draw_nth_bits(key: np.uint64, index: int) -> np.uint64:
    """Draw 64 bits with wyrand's additive counter, which is cheaper than a `hash_counter` that only one stream uses."""
    return draw_bits(np.uint64(key) + np.uint64(index) * np.uint64(0xA0761D6478BD642F), np.uint64(0))


@compile_inline
def draw_index(bits: np.uint64, count: int) -> int:
    """Map random `bits` to a uniform integer in `range(count)`."""
    return as_int(lanes.multiply_wide(bits, np.uint64(count))[0])


@compile_inline
def fill_normals(normals: NDArray[np.float32], key: np.uint64, first: int, count: int) -> None:
    """Write `count` of a stream's standard normal deviates, from index `first` (Box and Muller 1958).

    `first` must be a multiple of NORMAL_BATCH_SIZE, and `count` is rounded up to one. The largest possible deviate is
    6.66.
    """
    as_uint64, as_int32 = normals.view(np.uint64), normals.view(np.int32)
    for start in iter_range(0, count, NORMAL_BATCH_SIZE):
        for pair in range(NORMAL_BATCH_SIZE // 2):
            lanes.set_item(as_uint64, start // 2 + pair, draw_nth_bits(key, (first + start) // 2 + pair))
    for start in iter_range(0, count, NORMAL_BATCH_SIZE):
        signed = lanes.to_float32(load(as_int32, start, NARROW)) + 0.5
        uniform = lanes.maximum(signed, signed * -1) * 2.0**-31
        radius = lanes.sqrt(lanes.log(uniform) * -2)
        # The Taylor series need few terms for half the angle. The double-angle formulas then give the result.
        half_angle = lanes.to_float32(load(as_int32, start + len(NARROW), NARROW)) * (math.pi * 2.0**-32)
        sine = _evaluate_polynomial(_SINE_COEFFICIENTS, half_angle * half_angle) * half_angle
        cosine = _evaluate_polynomial(_COSINE_COEFFICIENTS, half_angle * half_angle)
        store(normals, start, radius * (sine + sine) * cosine)
        store(normals, start + len(NARROW), radius * (cosine - sine) * (cosine + sine))


@compile_inline
def _evaluate_polynomial(coefficients: tuple[np.float32, ...], x: Lanes) -> Lanes:
    """Horner's method. `coefficients` begins with that of the highest power."""
    value = lanes.broadcast(coefficients[0], NARROW)
    for power in range(1, len(coefficients)):
        value = lanes.multiply_add(value, x, coefficients[power])
    return value
