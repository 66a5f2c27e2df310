"""Powers of small transition matrices, by repeated squaring of a stack of matrices."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from stressdb.simulations.core.tableaux import Floats


def compute_power(matrices: Floats, generation: float) -> Floats:
    """Raise `matrices` to the power `generation`. Infinity gives the limit (the time average, for a periodic chain)."""
    if np.isfinite(generation):
        return np.linalg.matrix_power(matrices, int(generation))
    limit = (matrices + np.eye(matrices.shape[-1])) / 2
    for _ in range(12):
        limit = np.linalg.matrix_power(limit, 16)
        limit[limit < 1e-15] = 0
        limit /= limit.sum(axis=-1, keepdims=True)
    return limit


class RepeatedSquares:
    """The powers 1, 2, 4, 8… of a stack of matrices, computed on demand and cached."""

    def __init__(self, matrices: Floats) -> None:
        self._squares = [_flush_to_zero(matrices.copy())]

    def get_square(self, squaring_count: int) -> Floats:
        """Return the matrices raised to the power 2 ** `squaring_count`."""
        while len(self._squares) <= squaring_count:
            self._squares.append(_flush_to_zero(self._squares[-1] @ self._squares[-1]))
        return self._squares[squaring_count]

    def compute_trajectory(self, start: Floats, step_count: int, stride: int = 1) -> Floats:
        """Return the mass after 0, 1, 2… steps of `stride` generations, as matrices × steps × languages."""
        if stride.bit_count() > 1:
            factors = (self.get_square(bit) for bit in range(stride.bit_length()) if stride >> bit & 1)
            return RepeatedSquares(reduce(np.matmul, factors)).compute_trajectory(start, step_count)
        matrix_count, language_count, _ = self._squares[0].shape
        masses = np.empty((matrix_count, step_count, language_count))
        masses[:, 0] = start
        for bit in range((step_count - 1).bit_length()):
            offset = 1 << bit
            earlier_masses = masses[:, : min(offset, step_count - offset)]
            square = self.get_square(bit + stride.bit_length() - 1)
            np.matmul(earlier_masses, square, out=masses[:, offset : 2 * offset])
        return masses


def compute_masses(starts: Floats, matrices: Floats, generations: Sequence[float]) -> Floats:
    """Return the mass at each of `generations`, which are in ascending order. Only the last may be infinite.

    `starts` and `matrices` broadcast along axis 0, and the result is that axis × generations × languages.
    """
    masses = np.empty((max(len(starts), len(matrices)), len(generations), starts.shape[1]))
    masses[:], square = starts[:, None], matrices
    exponents = np.array([int(generation) if np.isfinite(generation) else 0 for generation in generations])
    for bit in range(int(exponents.max()).bit_length()):
        has_bit = (exponents >> bit & 1) == 1
        masses[:, has_bit] = masses[:, has_bit] @ square
        square = _flush_to_zero(square @ square)
    if np.isinf(generations[-1]):
        masses[:, -1:] = starts[:, None] @ compute_power(matrices, np.inf)
    return masses


def _flush_to_zero(matrices: Floats) -> Floats:
    """Set tiny entries to 0 in place. Further squaring would make them subnormal, and subnormal arithmetic is slow."""
    matrices += 1e-84  # Rounding removes values below 1e-100, in half the time that a comparison takes.
    matrices -= 1e-84
    return matrices
