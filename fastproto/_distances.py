"""All distances between two sets of rows."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastproto._helpers import leaving_no_thread
from fastproto._kernels import kernels
from fastproto._parallel import run_ranges
from fastproto._progress import Crew, Progress
from fastproto._validation import METRICS, check_array, check_choice, check_crew, check_rows

SIDE = 256  # rows of a tile: enough that packing the other side's columns is a small part
TILE_CELLS = 2**24


@leaving_no_thread()
def pairwise_distances(
    X: ArrayLike,
    Y: ArrayLike | None = None,
    *,
    metric: str = "euclidean",
    n_jobs: int | None = None,
    progress: Progress = None,
) -> NDArray[np.float64]:
    """The exact distance from each row of X to each row of Y (or of X), as float64.

    >>> pairwise_distances([[0, 0], [3, 4]])
    array([[0., 5.],
           [5., 0.]])
    """
    squared = check_choice("metric", metric, [*METRICS, "sqeuclidean"]) == "sqeuclidean"
    metric = "euclidean" if squared else metric
    crew = check_crew(n_jobs, progress)
    left = right = check_rows(X, metric, crew)
    if Y is not None:
        right = check_rows(check_array(Y, "Y"), metric, crew, "Y", width=left.width)
    return measure_all(left, right, crew, keys=squared)


def measure_all(
    left: "kernels.Rows", right: "kernels.Rows", crew: Crew, *, keys: bool = True
) -> NDArray[np.float64]:
    """The matrix of keys, or of reported distances, filled tile by tile."""
    rows, columns = len(left), len(right)
    out = np.empty((rows, columns))
    height = max(1, min(rows, SIDE))
    cells = min(TILE_CELLS, max(2**18, rows * columns * left.width // (4 * crew.threads)))
    length = max(1, min(columns, (cells // (height * left.width) // 128 + 1) * 128))
    across = -(-columns // length)

    def fill(start: int, stop: int) -> None:
        for tile in range(start, stop):
            top, first = tile // across * height, tile % across * length
            bottom, last = min(rows, top + height), min(columns, first + length)
            kernels.pairwise(left, right, out, keys, top, bottom, first, last)

    seconds_each = 1e-6 + (height + 4) * length * (left.width * 3e-11 + 5e-10)
    count, report = -(-rows // height) * across, crew.reporter("measuring")
    run_ranges(fill, count, crew.threads, seconds_each=seconds_each, report=report)
    return out
