"""Labels and votes by scikit-learn's rules: classes are sorted, and a tie goes to the first."""

from functools import reduce

import numpy as np

from fastproto._labels import number_by_appearance

# A tally has a cell for each query and class, so it is made for this many cells at a time.
_TALLY_CELLS = 1 << 18


def number_labels(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted labels, and each row's number among them, without sorting the rows."""
    short_text = y.dtype.kind == "U" and y.itemsize in (4, 8)
    numbers, firsts = number_by_appearance(y.view(f"i{y.itemsize}") if short_text else y)
    labels, ranks = np.unique(y[firsts], return_inverse=True)
    # Narrow numbers are quicker to gather, and are sorted by radix.
    return labels, ranks.astype(np.min_scalar_type(len(labels)))[numbers]


def any_in_row(flags: np.ndarray) -> np.ndarray:
    """`flags.any(axis=1)`, which is slow on short rows."""
    return reduce(np.logical_or, flags.T, np.zeros(len(flags), dtype=bool))


def tally(votes: np.ndarray, n_classes: int, weights: np.ndarray | None = None) -> np.ndarray:
    """Each class's total in each row of `votes`, which holds class numbers."""
    size = len(votes) * n_classes
    cells = votes + np.arange(0, size, n_classes)[:, None]
    totals = np.bincount(cells.ravel(), None if weights is None else weights.ravel(), size)
    return totals.reshape(-1, n_classes)


def winners(votes: np.ndarray, n_classes: int, weights: np.ndarray | None = None) -> np.ndarray:
    """The class with the largest total in each row of `votes`."""
    step = max(1, _TALLY_CELLS // n_classes)
    if len(votes) <= step:
        return tally(votes, n_classes, weights).argmax(axis=1)
    winner = votes[:, 0].copy()
    contested = np.flatnonzero(any_in_row(votes != votes[:, :1]))
    for start in range(0, len(contested), step):
        rows = contested[start : start + step]
        winner[rows] = winners(votes[rows], n_classes, None if weights is None else weights[rows])
    return winner
