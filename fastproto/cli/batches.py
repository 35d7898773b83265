"""Passes over a matrix that may be in memory, in a file or on a cluster."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Result = TypeVar("Result")

_BATCH_CELLS = 1 << 21


def batches(length: int, width: int) -> list[slice]:
    """Ranges of rows small enough that temporary copies do not matter."""
    step = max(1, _BATCH_CELLS // max(1, width))
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def is_local(X: Any) -> bool:
    """False for a Dask array."""
    return isinstance(X, np.ndarray)


def each_batch(X: Any, task: Callable[[NDArray[Any]], Result]) -> list[Result]:
    """The batches are the same wherever X is, so sums over them round alike."""
    ranges = batches(*X.shape)
    if is_local(X):
        return [task(X[rows]) for rows in ranges]
    from dask.base import compute
    from dask.delayed import delayed

    blocks = X.rechunk((ranges[0].stop, -1)).to_delayed().flat
    return list(compute(*map(delayed(task), blocks)))
