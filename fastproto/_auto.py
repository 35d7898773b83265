"""`algorithm="auto"`: choosing a tree from what a few searches of the data cost."""

import numpy as np
from numpy.typing import NDArray

from fastproto._kernels import kernels
from fastproto._progress import Crew
from fastproto._tree import SCREENED_WIDTH, build_tree


def best_tree(
    rows: "kernels.Rows",
    crew: Crew,
    *,
    leaf_size: int | None = None,
    tags: NDArray[np.int32] | None = None,
    twins: bool = True,
) -> "kernels.Tree":
    algorithm = "kd_tree" if rows.width < SCREENED_WIDTH else "brute"
    return build_tree(rows, algorithm, crew, leaf_size=leaf_size, tags=tags, twins=twins)
