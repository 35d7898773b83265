"""Which prototype each row belongs to."""

import numpy as np
from numpy.typing import NDArray

from fastproto._kernels import kernels
from fastproto._progress import Crew
from fastproto._search import search_nearest

BLOCK_ROWS = 2**20


def misclassified(
    tree: "kernels.Tree",
    tree_codes: NDArray[np.int32],
    rows: "kernels.Rows",
    codes: NDArray[np.int32],
    crew: Crew,
) -> NDArray[np.int64]:
    """The rows whose nearest prototype is foreign, found in blocks to keep memory small."""
    count, wrong = len(rows), []
    for start in range(0, count, BLOCK_ROWS):
        stop = min(count, start + BLOCK_ROWS)
        block = rows if count <= BLOCK_ROWS else rows.take(np.arange(start, stop))
        part = crew.within("verifying", start, count)
        _, owners = nearest_prototypes(tree, tree_codes, block, codes[start:stop], part)
        wrong.append(start + np.flatnonzero(tree_codes[owners] != codes[start:stop]))
    return np.concatenate(wrong)


def nearest_prototypes(
    tree: "kernels.Tree",
    tree_codes: NDArray[np.int32],
    rows: "kernels.Rows",
    codes: NDArray[np.int32],
    crew: Crew,
    limits: NDArray[np.float64] | None = None,
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The key and number of each row's nearest prototype, where a foreign one wins a tie.

    `tree` is tagged with `tree_codes`. A row with none within its limit gets (inf, -1).
    """
    found = search_nearest(tree, rows, 2, crew, limits=limits)
    keys, owners = found.values[:, 0].copy(), found.ids[:, 0].copy()
    tied = np.flatnonzero((found.values[:, 1] == keys) & (owners >= 0))
    tied = tied[tree_codes[owners[tied]] == codes[tied]]
    if len(tied):
        rivals = search_nearest(
            tree, rows.take(tied), 1, crew.quiet, limits=keys[tied], tags=codes[tied]
        ).ids[:, 0]
        owners[tied] = np.where(rivals >= 0, rivals, owners[tied])
    return keys, owners
