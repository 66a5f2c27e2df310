"""Harmonic bounding: which candidates of one input can ever win."""

from collections.abc import Iterator

import numpy as np
import scipy

from stressdb.simulations.core.tableaux import Floats, Integers


def iter_unbounded_groups(violations: Floats) -> Iterator[Integers]:
    """Yield the indices of each group of equal rows, unless a different row is less or equal in every column."""
    remaining = np.lexsort(violations.T)  # No row can be bounded by a later one.
    while len(remaining):
        excess = violations[remaining] - violations[remaining[0]]
        yield remaining[~excess.any(axis=1)]
        remaining = remaining[(excess < 0).any(axis=1)]


def can_win_in_ot(margins: Floats) -> bool:
    """Return whether a candidate wins under some ranking. `margins` has each rival's violations minus its own."""
    while margins.any():
        is_rankable = (margins >= 0).all(axis=0) & margins.any(axis=0)
        if not is_rankable.any():
            return False
        margins = margins[~margins[:, is_rankable].any(axis=1)]
    return True


def can_win_in_noisy_hg(margins: Floats, floor: float) -> bool:
    """Return whether a candidate has a positive probability. `margins` has each rival's violations minus its own.

    A tie has a positive probability only if every constraint on which the candidates differ is clipped at `floor`.
    So each rival that the candidate can at best tie with fixes those weights at `floor`, until no such rival remains.
    """
    if floor == 0:  # Every weight can be clipped to 0, and then all candidates tie.
        return True
    margins = margins[margins.any(axis=1)]
    margins = margins / np.abs(margins).max(axis=1, keepdims=True)
    if np.isinf(floor):
        return len(margins) < 2 or _find_tied_rivals(np.hstack([margins, -margins]), np.zeros(len(margins))) == []
    floor_margins = np.sign(floor) * np.round(margins.sum(axis=1), 9)
    while (tied_rivals := _find_tied_rivals(margins, floor_margins)) is not None:
        is_clipped = margins[tied_rivals].any(axis=0)
        if not is_clipped.any():
            return True
        margins = margins * ~is_clipped
    return False


def _find_tied_rivals(margins: Floats, offsets: Floats) -> list[int] | None:
    """Return the rows that are 0 for every x ≥ 0 with `margins @ x + offsets` ≥ 0, or None if there is no such x.

    The linear program scales `offsets` by a free factor, so a slack of 1 is reached by all other rows at once.
    """
    rival_count, constraint_count = margins.shape
    result = scipy.optimize.linprog(
        np.append(np.zeros(constraint_count + 1), -np.ones(rival_count)),
        scipy.sparse.hstack([-margins, -offsets[:, None], scipy.sparse.eye_array(rival_count)]),
        np.zeros(rival_count),
        bounds=[(0, None)] * constraint_count + [(1, None)] + [(0, 1)] * rival_count,
    )
    return None if result.x is None else np.flatnonzero(result.x[constraint_count + 1 :] < 0.5).tolist()
