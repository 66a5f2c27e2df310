"""Factorize the precision matrix of crossed random effects.

The offsets of one column interact only within a level, so the largest column's part of the matrix is block diagonal.
Eliminating it leaves a small dense Schur complement, and the cost is linear in that column's number of levels.

    [ blocks   cross ]
    [ crossᵀ   rest  ]
"""

import numpy as np
import scipy

from stressdb.simulations.core.tableaux import Floats, Integers


class BlockLayout:
    """The packed storage of such a matrix, which is the identity plus a sum of small symmetric matrices."""

    def __init__(self, indices: Integers, block_count: int, block_size: int, size: int) -> None:
        """Summand i occupies the rows and columns `indices[i]`, of which the first `block_size` are one block."""
        self.block_count, self.block_size = block_count, block_size
        self.leading_size = block_count * block_size
        self.rest_size = size - self.leading_size
        self.cross_start = self.leading_size * block_size
        self.rest_start = self.cross_start + self.leading_size * self.rest_size
        rows, columns = indices[:, :, None], indices[:, None, :]
        low, high = np.minimum(rows, columns), np.maximum(rows, columns)
        self.positions = np.select(
            [high < self.leading_size, low < self.leading_size],
            [
                rows * block_size + columns % block_size,
                self.cross_start + low * self.rest_size + high - self.leading_size,
            ],
            self.rest_start + (rows - self.leading_size) * self.rest_size + columns - self.leading_size,
        )
        """The index in the packed storage of each element of each summand."""

    def assemble(self, summands: Floats) -> tuple[Floats, Floats, Floats]:
        """Return (blocks, cross, rest)."""
        packed = np.bincount(self.positions.ravel(), summands.ravel(), self.rest_start + self.rest_size**2)
        blocks, cross, rest = np.split(packed, [self.cross_start, self.rest_start])
        return (
            blocks.reshape(self.block_count, self.block_size, self.block_size) + np.eye(self.block_size),
            cross.reshape(self.leading_size, self.rest_size) / 2,  # It was summed with its transpose.
            rest.reshape(self.rest_size, self.rest_size) + np.eye(self.rest_size),
        )


class BlockFactorization:
    def __init__(self, layout: BlockLayout, summands: Floats) -> None:
        """Raise `np.linalg.LinAlgError` if the matrix is not positive definite."""
        self.layout = layout
        blocks, cross, rest = layout.assemble(summands)
        block_diagonals = np.linalg.cholesky(blocks).diagonal(axis1=1, axis2=2)
        self._block_inverses = np.linalg.inv(blocks)
        self._multipliers = self._solve_blocks(cross)
        self._schur_factor = np.linalg.cholesky(rest - cross.T @ self._multipliers)
        self.log_determinant = 2 * float(np.log(block_diagonals).sum() + np.log(self._schur_factor.diagonal()).sum())

    def solve(self, vector: Floats) -> Floats:
        leading, rest = np.split(vector, [self.layout.leading_size])
        rest = self._solve_schur(rest - leading @ self._multipliers)
        return np.concatenate([self._solve_blocks(leading[:, None])[:, 0] - self._multipliers @ rest, rest])

    def compute_selected_inverse(self) -> Floats:
        """Return the elements of the inverse at the positions of each summand."""
        layout = self.layout
        rest = self._solve_schur(np.eye(layout.rest_size))
        cross = -self._multipliers @ rest
        shape = (layout.block_count, layout.block_size, layout.rest_size)
        blocks = self._block_inverses - cross.reshape(shape) @ self._multipliers.reshape(shape).mT
        return np.asarray(np.concatenate([blocks.ravel(), cross.ravel(), rest.ravel()])[layout.positions])

    def _solve_blocks(self, matrix: Floats) -> Floats:
        stacked = matrix.reshape(self.layout.block_count, self.layout.block_size, matrix.shape[1])
        return np.asarray(self._block_inverses @ stacked).reshape(matrix.shape)

    def _solve_schur(self, right_side: Floats) -> Floats:
        return np.asarray(scipy.linalg.cho_solve((self._schur_factor, True), right_side, check_finite=False))
