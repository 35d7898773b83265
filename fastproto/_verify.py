"""Which rows a set of prototypes misclassifies."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastproto._auto import best_tree
from fastproto._kernels import kernels
from fastproto._labels import encode_labels
from fastproto._progress import Crew, Progress
from fastproto._search import search_nearest
from fastproto._selection import Selection, metric_for, selected_rows
from fastproto._validation import check_crew, check_rows


def verify(
    X: ArrayLike,
    y: ArrayLike,
    selection: Selection | ArrayLike,
    *,
    metric: str | None = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> NDArray[np.int64]:
    """The rows, ascending, whose nearest selected row is not strictly one of their own class.

    >>> verify([[0], [1], [2]], ["a", "a", "b"], [0, 2])
    array([1])
    """
    crew = check_crew(n_jobs, progress)
    rows = check_rows(X, metric_for(selection, metric), crew)
    codes = encode_labels(y, len(rows)).codes
    kept = np.unique(selected_rows(selection, len(rows)))
    tree = best_tree(rows.take(kept), crew.quiet, tags=codes[kept])
    _, owners = nearest_prototypes(tree, codes[kept], rows, codes, crew)
    return np.flatnonzero(codes[kept][owners] != codes)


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
    found = search_nearest(tree, rows, 2, crew, limits=limits, phase="verifying")
    keys, owners = found.values[:, 0].copy(), found.ids[:, 0].copy()
    tied = np.flatnonzero((found.values[:, 1] == keys) & (owners >= 0))
    tied = tied[tree_codes[owners[tied]] == codes[tied]]
    if len(tied):
        rivals = search_nearest(
            tree, rows.take(tied), 1, crew.quiet, limits=keys[tied], tags=codes[tied]
        ).ids[:, 0]
        owners[tied] = np.where(rivals >= 0, rivals, owners[tied])
    return keys, owners
