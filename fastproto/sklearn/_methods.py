"""The methods that put scikit-learn's neighbour estimators on the engine.

The drop-ins inherit them, and `patch()` copies them onto scikit-learn's own classes. So they
reach the stock methods by the names saved below, never through `super()`. Whatever the engine
refuses goes to the stock method, which either answers or raises its usual error.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.base import is_classifier
from sklearn.neighbors import VALID_METRICS, BallTree, KDTree, KNeighborsClassifier
from sklearn.neighbors._base import (
    KNeighborsMixin,
    NeighborsBase,
    RadiusNeighborsMixin,
    _get_weights,
)
from sklearn.utils import _align_api_if_sparse
from sklearn.utils.validation import validate_data

from fastproto import Index, Neighbours
from fastproto.sklearn._search import Search, engine_metric, log_fallback, ragged
from fastproto.sklearn._voting import number_labels, tally, winners

_stock_fit = NeighborsBase._fit
_stock_kneighbors = KNeighborsMixin.kneighbors
_stock_radius_neighbors = RadiusNeighborsMixin.radius_neighbors
_stock_radius_neighbors_graph = RadiusNeighborsMixin.radius_neighbors_graph
_stock_predict = KNeighborsClassifier.predict
_stock_predict_proba = KNeighborsClassifier.predict_proba


def index_of(estimator: Any) -> Index | None:
    """The index of an estimator that was fitted on the engine."""
    search = getattr(estimator, "_tree", None)
    return search.index if isinstance(search, Search) else None


def _stock_fit_method(estimator: Any, metric: str) -> str:
    """The method scikit-learn would have chosen, which decides how it treats other queries."""
    if estimator.algorithm != "auto":
        return estimator.algorithm
    rows, columns = estimator._fit_X.shape
    k = estimator.n_neighbors
    brute = metric == "cosine" or columns > 15 or (k is not None and k >= rows // 2)
    return "brute" if brute else "kd_tree"


def _fit_without_tree(estimator: Any, X: Any, y: Any) -> None:
    """As brute force, the stock method checks the input and sets attributes, but builds nothing."""
    # It also sorts the labels three times, which for text takes longer than our search.
    names = None
    if is_classifier(estimator) and (text := np.asarray(y)).ndim == 1 and text.dtype.kind in "OU":
        with suppress(TypeError, ValueError):  # the stock method explains what is wrong
            labels, numbers = number_labels(text)
            if isinstance(labels[0], str):
                # scikit-learn's checks look here for the distinct values, before counting them.
                known = np.dtype(numbers.dtype, metadata={"unique": np.arange(len(labels))})
                names, y = labels, numbers.view(known)
    algorithm, estimator.algorithm = estimator.algorithm, "brute"
    try:
        _stock_fit(estimator, X, y)
    finally:
        estimator.algorithm = algorithm
    if names is not None:
        estimator.classes_ = names


def _as_queries(estimator: Any, X: Any) -> np.ndarray:
    """X as an array. `validate_data` costs several one-row searches, so plain input skips it."""
    fitted_names = getattr(estimator, "feature_names_in_", ())
    if list(getattr(X, "columns", ())) == list(fitted_names):
        queries = np.asarray(X)
        if queries.ndim == 2 and queries.dtype.kind in "fiub":
            return queries
    return validate_data(estimator, X, reset=False)


def ask_engine(estimator: Any, method: Callable[..., Any], X: Any, **options: Any) -> Any:
    """The answer of an `Index` method, or None if the call is scikit-learn's to handle."""
    index = index_of(estimator)
    if index is None:
        return None
    try:
        queries = None if X is None else _as_queries(estimator, X)
        found = method(index, queries, n_jobs=estimator.n_jobs, **options)
    except (TypeError, ValueError) as refusal:
        log_fallback(estimator, refusal)
        return None
    # Cosine is the one metric here that scikit-learn reports in the type of its input.
    if index.metric == "cosine" and all(
        rows is None or rows.dtype == np.float32 for rows in (estimator._fit_X, queries)
    ):
        parts = (found[0].astype(np.float32), *found[1:])
        return Neighbours(*parts) if isinstance(found, Neighbours) else parts
    return found


def _within(estimator: Any, X: Any, radius: Any, sort_results: bool) -> Neighbours | None:
    radius = estimator.radius if radius is None else radius
    found = ask_engine(estimator, Index.query_radius, X, r=radius, sort=sort_results)
    if found is None or sort_results:
        return found
    # Unsorted hits come in row order from brute force and from a tree of one leaf. Programs
    # rely on that, but cannot on a deeper tree's order.
    if estimator._fit_method != "brute" and estimator.n_samples_fit_ > 2 * estimator.leaf_size:
        return found
    graph = _as_graph(estimator, found.distances, found)
    graph.sort_indices()
    return Neighbours(graph.data, graph.indices.astype(np.intp, copy=False), found.indptr)


def _as_graph(estimator: Any, values: np.ndarray, found: Neighbours) -> csr_array:
    shape = (len(found.indptr) - 1, estimator.n_samples_fit_)
    return csr_array((values, found.indices, found.indptr), shape=shape)


def _count_votes(classifier: Any, X: Any, count: Callable[..., np.ndarray]) -> Any:
    """Each output's classes and `count` of its votes; None if the call is scikit-learn's."""
    if index_of(classifier) is None:
        return None
    distances, neighbours = classifier.kneighbors(X)
    weights = _get_weights(distances, classifier.weights)
    if weights is not None and not weights.any(axis=1).all():
        return None
    outputs = [(classifier.classes_, classifier._y)]
    if classifier.outputs_2d_:
        outputs = list(zip(classifier.classes_, classifier._y.T, strict=True))
    return [(classes, count(y.take(neighbours), len(classes), weights)) for classes, y in outputs]


class Fitting:
    """Replaces methods of `NeighborsBase`."""

    @property
    def backend_(self: Any) -> str:
        """Which library `fit` chose to search with: "fastproto" or "sklearn"."""
        return getattr(self._tree, "backend_", "sklearn")

    def _fit(self: Any, X: Any, y: Any = None) -> Any:
        metric = engine_metric(self.metric, self.p, self.metric_params)
        if isinstance(X, NeighborsBase | BallTree | KDTree):
            _stock_fit(self, X, y)
            # Brute force borrows another estimator's rows, but keeps its own metric.
            if self._fit_method == "brute" and getattr(index_of(self), "metric", None) != metric:
                self._tree = None
            return self
        if metric is None or self.metric not in VALID_METRICS.get(self.algorithm, [self.metric]):
            log_fallback(self, f"the engine lacks metric={self.metric!r} with these parameters")
            return _stock_fit(self, X, y)
        if issparse(X):
            log_fallback(self, "the input is sparse")
            return _stock_fit(self, X, y)

        _fit_without_tree(self, X, y)
        try:
            self._tree = Search(self._fit_X, metric, self.n_jobs)
        except (TypeError, ValueError) as refusal:
            log_fallback(self, refusal)
            return _stock_fit(self, X, y)
        self._fit_method = _stock_fit_method(self, metric)
        return self


class NearestSearch:
    """Replaces methods of `KNeighborsMixin`."""

    def kneighbors(
        self: Any, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The nearest fitted rows to each row of X, ordered by (distance, row number)."""
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        found = ask_engine(self, Index.query, X, k=k)
        if found is None:
            return _stock_kneighbors(self, X, n_neighbors, return_distance)
        return found if return_distance else found[1]


class RadiusSearch:
    """Replaces methods of `RadiusNeighborsMixin`."""

    def radius_neighbors(
        self: Any,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """The fitted rows within `radius` of each row of X; `sort_results` for nearest first."""
        contradictory = sort_results and not return_distance
        found = None if contradictory else _within(self, X, radius, sort_results)
        if found is None:
            return _stock_radius_neighbors(self, X, radius, return_distance, sort_results)
        neighbours = ragged(found.indices, found.indptr)
        if return_distance:
            return ragged(found.distances, found.indptr), neighbours
        return neighbours

    def radius_neighbors_graph(
        self: Any,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """`radius_neighbors` as a CSR matrix of ones or of distances."""
        found = None
        if mode in ("connectivity", "distance"):
            found = _within(self, X, radius, sort_results and mode == "distance")
        if found is None:
            return _stock_radius_neighbors_graph(self, X, radius, mode, sort_results)
        values = found.distances if mode == "distance" else np.ones(len(found.indices))
        return _align_api_if_sparse(_as_graph(self, values, found))


class Voting:
    """Replaces methods of `KNeighborsClassifier`, whose own can bypass `kneighbors`."""

    def predict(self: Any, X: Any) -> np.ndarray:
        """The label that wins among each row's neighbours; a tie goes to the smallest."""
        counted = _count_votes(self, X, winners)
        if counted is None:
            return _stock_predict(self, X)
        outputs = [classes[winner] for classes, winner in counted]
        return np.stack(outputs, axis=1) if self.outputs_2d_ else outputs[0]

    def predict_proba(self: Any, X: Any) -> Any:
        """Each class's share of the vote among each row's neighbours."""
        counted = _count_votes(self, X, tally)
        if counted is None:
            return _stock_predict_proba(self, X)
        outputs = [totals / totals.sum(axis=1, keepdims=True) for _, totals in counted]
        return outputs if self.outputs_2d_ else outputs[0]
