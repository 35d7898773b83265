"""SciPy's `KDTree` and `cKDTree` searches, on fastproto's engine. Needs only NumPy."""

from functools import cached_property
from itertools import pairwise
from typing import Any, NoReturn, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from fastproto import Index
from fastproto._pairs import pairs_within

__all__ = ["KDTree", "cKDTree"]

_METRICS = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}


def _refuse(feature: str) -> NoReturn:
    raise NotImplementedError(
        f"fastproto.scipy.KDTree does not support {feature}; scipy.spatial.KDTree does"
    )


def _real_array(values: ArrayLike, *, copy: bool | None = None) -> np.ndarray:
    array = np.array(values, copy=copy)
    if array.dtype.kind == "c":
        raise TypeError("KDTree does not work with complex data")
    return array if array.dtype.kind in "fiub" else array.astype(np.float64)


def _ranks(k: Any) -> np.ndarray:
    ranks = np.asarray(k)
    whole = ranks.dtype.kind == "f" and ((ranks == np.rint(ranks)) & np.isfinite(ranks)).all()
    if whole or ranks.dtype.kind == "b":
        ranks = ranks.astype(np.int64)
    if ranks.dtype.kind not in "iu" or ranks.ndim > 1 or ranks.size == 0:
        raise ValueError(f"k must be an integer or a sequence of them, not {k!r:.60}")
    if ranks.min() < 1:
        raise ValueError(f"k counts from 1, but is {k}")
    return ranks


def _as_set(pairs: np.ndarray, count: int) -> set[tuple[int, int]]:
    """Many tuples share their integers. They go in while in cache, and Ctrl-C gets a turn."""
    numbers = np.arange(count).astype(object) if len(pairs) > count else None
    found: set[tuple[int, int]] = set()
    for start in range(0, len(pairs), 512):
        some = pairs[start : start + 512].T
        found.update(list(zip(*(some if numbers is None else numbers[some]).tolist(), strict=True)))
    return found


class KDTree:
    """An exact index with the conventions of `scipy.spatial.KDTree`.

    The options that only tune SciPy's tree are accepted and have no effect. So has `eps`, as an
    exact answer is within any tolerance. `workers=None` means every core.

    It is not a subclass: SciPy's compiled methods would read nodes that it does not have.
    """

    boxsize = None

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int = 10,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
    ) -> None:
        if boxsize is not None:
            _refuse("boxsize (periodic boundaries)")
        if leafsize < 1:
            raise ValueError("leafsize must be at least 1")
        # A copy, so that an index built later for another p is of the same points.
        self._points = _real_array(data, copy=True)
        if self._points.ndim != 2:
            raise ValueError(f"data must be of shape (n, m), not {self._points.shape}")
        self.n, self.m = self._points.shape
        self.leafsize = leafsize
        self._indexes = {"euclidean": Index(self._points)} if self.n else {}

    @cached_property
    def data(self) -> np.ndarray:
        """The points, as float64."""
        return self._points.astype(np.float64, copy=False)

    @cached_property
    def mins(self) -> np.ndarray:
        """The smallest value in each column."""
        return self.data.min(axis=0) if self.n else np.zeros(self.m)

    @cached_property
    def maxes(self) -> np.ndarray:
        """The largest value in each column."""
        return self.data.max(axis=0) if self.n else np.zeros(self.m)

    def query(
        self,
        x: ArrayLike,
        k: Any = 1,
        eps: float = 0.0,
        p: float = 2.0,
        distance_upper_bound: float = np.inf,
        workers: int | None = None,
    ) -> tuple[Any, Any]:
        """Distances and indices of the k nearest points, or of the ranks that k lists.

        A missing neighbour has distance inf and index n. With k=1 the last axis is dropped.
        """
        ranks = None if type(k) is int and k > 0 else _ranks(k)
        index = self._index(p)
        plain = ranks is None and k <= self.n and distance_upper_bound == np.inf
        if plain and index is not None and self._is_plain(x):  # the rest costs more than a search
            distances, indices = index.query(x, k, n_jobs=workers)
            if k == 1:
                distances, indices = distances.ravel(), indices.ravel()
            return (distances[0], indices[0]) if x.ndim == 1 else (distances, indices)

        deepest = k if ranks is None else int(ranks.max())
        listed = ranks is not None and not np.isscalar(k)

        queries, shape = self._as_rows(x)
        found = min(deepest, self.n)
        if index is not None and len(queries):
            bound = None if distance_upper_bound == np.inf else max(distance_upper_bound, 0)
            distances, indices = index.query(queries, k=found, max_distance=bound, n_jobs=workers)
        else:
            distances = np.empty((len(queries), found))
            indices = np.empty(distances.shape, dtype=np.intp)
        if found < deepest:
            padding = ((0, 0), (0, deepest - found))
            distances = np.pad(distances, padding, constant_values=np.inf)
            indices = np.pad(indices, padding, constant_values=self.n)
        if listed and ranks is not None:
            distances, indices = distances[:, ranks - 1], indices[:, ranks - 1]
        if distance_upper_bound != np.inf:
            # SciPy's bound is exclusive, and its missing index is n.
            beyond = distances >= distance_upper_bound
            distances[beyond], indices[beyond] = np.inf, self.n

        if listed or deepest > 1:
            shape += distances.shape[1:]
        return distances.reshape(shape)[()], indices.reshape(shape)[()]

    def query_ball_point(
        self,
        x: ArrayLike,
        r: ArrayLike,
        p: float = 2.0,
        eps: float = 0.0,
        workers: int | None = None,
        return_sorted: bool | None = None,
        return_length: bool = False,
    ) -> Any:
        """The points within r of x: a list, an object array of lists, or their lengths.

        Lists are always ascending.
        """
        queries, shape = self._as_rows(x)
        radii = np.broadcast_to(r, shape).ravel() if type(r) is not float and np.ndim(r) else r
        index = self._index(p)
        if index is None or len(queries) == 0:
            indices, indptr = np.zeros(0, np.intp), np.zeros(len(queries) + 1, np.intp)
        elif return_length:
            counts = index.query_radius(queries, radii, count_only=True, n_jobs=workers)
            return counts.reshape(shape)[()]
        else:
            _, indices, indptr = index.query_radius(queries, radii, sort=False, n_jobs=workers)
        if return_length:
            return np.diff(indptr).reshape(shape)[()]

        if len(queries) == 1:
            indices.sort()
            lone = np.empty(1, object)
            lone[0] = indices.tolist()
            return lone.reshape(shape)[()]
        # Offsets keep each query's hits together, so one sort orders them all.
        offsets = np.repeat(np.arange(len(queries)) * self.n, np.diff(indptr))
        hits = (np.sort(indices + offsets) - offsets).tolist()
        lists = (hits[start:stop] for start, stop in pairwise(indptr.tolist()))
        return np.fromiter(lists, dtype=object, count=len(queries)).reshape(shape)

    def query_ball_tree(
        self, other: "KDTree", r: float, p: float = 2.0, eps: float = 0.0
    ) -> list[list[int]]:
        """For each of this tree's points, the points of `other` within r."""
        return other.query_ball_point(self._points, r, p).tolist()

    def query_pairs(
        self, r: float, p: float = 2.0, eps: float = 0.0, output_type: str = "set"
    ) -> set[tuple[int, int]] | np.ndarray:
        """The pairs (i, j) of points within r of each other, with i < j."""
        if output_type not in ("set", "ndarray"):
            raise ValueError(f"output_type must be 'set' or 'ndarray', not {output_type!r}")
        index = self._index(p)
        pairs = np.empty((0, 2), dtype=np.intp) if index is None else pairs_within(index, r)
        return pairs if output_type == "ndarray" else _as_set(pairs, self.n)

    def count_neighbors(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Not supported."""
        _refuse("count_neighbors")

    def sparse_distance_matrix(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Not supported."""
        _refuse("sparse_distance_matrix")

    def _is_plain(self, x: ArrayLike) -> TypeGuard[np.ndarray]:
        """Whether x is a point, or rows of them, that an index takes as it is."""
        if type(x) is not np.ndarray or x.dtype.kind != "f" or not x.size:
            return False
        return 1 <= x.ndim <= 2 and x.shape[-1] == self.m

    def _as_rows(self, x: ArrayLike) -> tuple[np.ndarray, tuple[int, ...]]:
        """The query points as rows, and the shape that they were arranged in."""
        points = _real_array(x)
        if points.ndim == 2 and points.shape[1] == self.m:
            return points, (len(points),)
        points = np.atleast_1d(points)
        if points.shape[-1:] != (self.m,):
            raise ValueError(
                f"x must consist of vectors of length {self.m} but has shape {points.shape}"
            )
        return points.reshape(-1, self.m), points.shape[:-1]

    def _index(self, p: float) -> Index | None:
        """The index for a Minkowski p, built on first use; None if there are no points."""
        if p < 1:
            raise ValueError(f"p must be at least 1, not {p}")
        if p not in _METRICS:
            _refuse(f"p={p} (only 1, 2 and inf)")
        metric = _METRICS[p]
        if self.n and metric not in self._indexes:
            self._indexes[metric] = Index(self._points, metric=metric)
        return self._indexes.get(metric)


cKDTree = KDTree
