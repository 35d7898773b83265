"""An `Index` in scikit-learn's terms: its metric names, its tree protocol, its ragged results."""

import logging
from itertools import pairwise
from typing import Any

import numpy as np

from fastproto import Index

logger = logging.getLogger("fastproto.sklearn")

_METRICS = {
    "euclidean": "euclidean",
    "l2": "euclidean",
    "manhattan": "manhattan",
    "cityblock": "manhattan",
    "l1": "manhattan",
    "chebyshev": "chebyshev",
    "cosine": "cosine",
}
_MINKOWSKI = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}


def engine_metric(metric: Any, p: Any, params: dict[str, Any] | None) -> str | None:
    """The engine's name for a scikit-learn metric, or None if it has no such metric."""
    params = params or {}
    if metric == "minkowski" and params.keys() <= {"p", "w"} and params.get("w") is None:
        return _MINKOWSKI.get(params.get("p", p))
    return _METRICS.get(metric) if isinstance(metric, str) and not params else None


def log_fallback(owner: object, reason: object) -> None:
    logger.info("%s runs on scikit-learn: %s", type(owner).__name__, reason)


def ragged(values: np.ndarray, indptr: np.ndarray) -> np.ndarray:
    """CSR values as an object array with one array a query."""
    rows = (values[start:stop] for start, stop in pairwise(indptr.tolist()))
    return np.fromiter(rows, dtype=object, count=len(indptr) - 1)


class Search:
    """What a fitted estimator holds in place of its tree.

    It answers as a tree does, so an estimator fitted under `patch()` still works after it.
    """

    backend_ = "fastproto"

    def __init__(self, X: np.ndarray, metric: str, n_jobs: int | None = None) -> None:
        self.index = Index(X, metric=metric, n_jobs=n_jobs)

    def query(self, X: np.ndarray, k: int, return_distance: bool) -> Any:
        distances, indices = self.index.query(X, k=k)
        return (distances, indices) if return_distance else indices

    def query_radius(
        self, X: np.ndarray, r: Any, return_distance: bool, sort_results: bool = False
    ) -> Any:
        valid = np.greater_equal(r, 0)
        if valid.all():
            distances, indices, indptr = self.index.query_radius(X, r, sort=sort_results)
        else:  # scikit-learn's trees find nothing within a negative or NaN radius
            found = self.index.query_radius(X, np.where(valid, r, 0), sort=sort_results)
            valid, counts = np.broadcast_to(valid, len(X)), np.diff(found.indptr)
            kept, indptr = np.repeat(valid, counts), np.r_[0, np.cumsum(counts * valid)]
            distances, indices = found.distances[kept], found.indices[kept]
        if return_distance:
            return ragged(indices, indptr), ragged(distances, indptr)
        return ragged(indices, indptr)
