"""`BallTree` and `KDTree`, whose searches run on the engine."""

from functools import cached_property
from typing import Any

import numpy as np
from sklearn import neighbors
from sklearn.utils import check_array

from fastproto.sklearn._search import Search, engine_metric, log_fallback


def _from_stock_tree(name: str) -> Any:
    return property(lambda tree: getattr(tree._stock, name), doc=f"scikit-learn's own `{name}`.")


class _EngineTree:
    """Searches with the engine, and builds scikit-learn's tree only if something needs it.

    That tree is a separate object: the compiled base class makes new instances of its own type
    and reads their nodes directly, so it cannot be left half built.
    """

    _stock_class: Any

    def __init__(
        self,
        data: Any,
        leaf_size: int = 40,
        metric: Any = "minkowski",
        sample_weight: Any = None,
        **kwargs: Any,
    ) -> None:
        # A copy, so that a tree built later is of the same points.
        self._points = check_array(data, order="C", copy=True)
        self._options = dict(kwargs, leaf_size=leaf_size, metric=metric)
        self._sample_weight = None if sample_weight is None else np.array(sample_weight)
        self._search = None
        name = engine_metric(metric, 2, kwargs)
        try:
            if name in (None, "cosine") or leaf_size < 1:
                raise ValueError(f"the engine's trees lack {self._options}")
            self._search = Search(self._points, name)
        except ValueError as refusal:
            log_fallback(self, refusal)
            self._stock  # noqa: B018 (built now, so that it refuses bad options now)

    @cached_property
    def _stock(self) -> Any:
        return self._stock_class(self.data, sample_weight=self._sample_weight, **self._options)

    @property
    def data(self) -> np.ndarray:
        """The points, as float64."""
        self._points = self._points.astype(np.float64, copy=False)
        return self._points

    @property
    def backend_(self) -> str:
        """Which library searches: "fastproto" or "sklearn"."""
        return "sklearn" if self._search is None else "fastproto"

    def query(
        self,
        X: Any,
        k: int = 1,
        return_distance: bool = True,
        dualtree: bool = False,
        breadth_first: bool = False,
        sort_results: bool = True,
    ) -> Any:
        """(distances, indices) of the k nearest points to each row of X, nearest first."""
        if self._search is not None and np.ndim(X) == 2:
            try:
                return self._search.query(X, k, return_distance)
            except (TypeError, ValueError) as refusal:
                log_fallback(self, refusal)
        return self._stock.query(X, k, return_distance, dualtree, breadth_first, sort_results)

    def query_radius(
        self,
        X: Any,
        r: Any,
        return_distance: bool = False,
        count_only: bool = False,
        sort_results: bool = False,
    ) -> Any:
        """The points within r of each row of X: indices, (indices, distances), or counts."""
        contradictory = count_only if return_distance else sort_results
        if self._search is not None and np.ndim(X) == 2 and not contradictory:
            try:
                if count_only:
                    return self._search.index.query_radius(X, r, count_only=True)
                return self._search.query_radius(X, r, return_distance, sort_results)
            except (TypeError, ValueError) as refusal:
                log_fallback(self, refusal)
        return self._stock.query_radius(X, r, return_distance, count_only, sort_results)

    kernel_density = _from_stock_tree("kernel_density")
    two_point_correlation = _from_stock_tree("two_point_correlation")
    get_arrays = _from_stock_tree("get_arrays")
    get_tree_stats = _from_stock_tree("get_tree_stats")
    get_n_calls = _from_stock_tree("get_n_calls")
    reset_n_calls = _from_stock_tree("reset_n_calls")
    idx_array = _from_stock_tree("idx_array")
    node_data = _from_stock_tree("node_data")
    node_bounds = _from_stock_tree("node_bounds")
    sample_weight = _from_stock_tree("sample_weight")
    sum_weight = _from_stock_tree("sum_weight")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_stock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


class BallTree(_EngineTree, neighbors.BallTree):
    """`sklearn.neighbors.BallTree`, with `query` and `query_radius` on the engine."""

    _stock_class = neighbors.BallTree


class KDTree(_EngineTree, neighbors.KDTree):
    """`sklearn.neighbors.KDTree`, with `query` and `query_radius` on the engine."""

    _stock_class = neighbors.KDTree
