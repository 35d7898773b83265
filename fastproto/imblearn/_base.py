"""What the samplers share: each only says which rows to keep."""

from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Iterable
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from imblearn.base import BaseSampler
from imblearn.utils import check_sampling_strategy, check_target_type
from scipy.sparse import issparse
from sklearn import neighbors
from sklearn.base import _fit_context, clone
from sklearn.preprocessing import label_binarize
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from fastproto.sklearn import KNeighborsClassifier, NearestNeighbors
from fastproto.sklearn._methods import index_of
from fastproto.sklearn._voting import number_labels


class Classes:
    """The labels of y, numbered in sorted order."""

    def __init__(self, y: np.ndarray) -> None:
        self.y = y
        self.labels, self.codes = number_labels(y)
        self.counts = np.bincount(self.codes)

    def __len__(self) -> int:
        return len(self.labels)

    def among(self, labels: Iterable[Any]) -> np.ndarray:
        """For each class, whether it is one of `labels`."""
        wanted = set(labels)
        return np.array([label in wanted for label in self.labels])

    def grouped(self, rows: np.ndarray) -> np.ndarray:
        """`rows` class by class, as imbalanced-learn returns them."""
        return rows[np.argsort(self.codes[rows], kind="stable")]

    @cached_property
    def members(self) -> list[np.ndarray]:
        """The rows of each class."""
        return np.split(self.grouped(np.arange(len(self.y))), np.cumsum(self.counts[:-1]))

    @cached_property
    def by_appearance(self) -> list[int]:
        """The classes in order of their first row."""
        return sorted(range(len(self)), key=lambda code: self.members[code][0])

    @cached_property
    def first_rarest(self) -> int:
        """The smallest class; among equals, the one whose first row comes first."""
        return int(self.codes[np.argmax((self.counts == self.counts.min())[self.codes])])


def named_targets(strategy: str, counts: np.ndarray, sampling_type: str) -> np.ndarray:
    """For each class, whether a strategy such as "not minority" targets it."""
    # Only the order of the sizes matters, so a few rows a class stand in for all of them.
    codes = np.arange(len(counts))
    stand_in = np.repeat(codes, np.unique(counts, return_inverse=True)[1] + 1)
    return np.isin(codes, list(check_sampling_strategy(strategy, stand_in, sampling_type)))


def take(X: Any, rows: np.ndarray) -> Any:
    """Rows of a sparse matrix or a C-ordered array; `take` is several times faster than `[]`."""
    return X[rows] if issparse(X) else X.take(rows, axis=0)


class RowSampler(BaseSampler):
    """A sampler whose output is rows of its input.

    The parent's `fit_resample` sorts the labels four times, which takes as long as our search,
    and rebuilds DataFrames from one array, which loses their index and large integers.
    """

    @abstractmethod
    def _choose_rows(self, X: Any, classes: Classes) -> np.ndarray: ...

    @_fit_context(prefer_skip_nested_validation=True)
    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """The rows of X and y that are kept; pandas objects keep their index, dtypes and values."""
        labels, one_hot = y, False
        if np.asarray(y).ndim != 1:
            check_classification_targets(y)
            labels, one_hot = check_target_type(y, indicate_one_vs_all=True)
        points, labels = self._checked(X, labels)
        kept_points, kept_labels = self._fit_resample(points, labels)
        if one_hot:
            kept_labels = label_binarize(kept_labels, classes=np.unique(labels))
        return self._like(X, kept_points), self._like(y, kept_labels)

    def _checked(self, X: Any, y: Any) -> tuple[Any, np.ndarray]:
        return validate_data(self, X, y, accept_sparse=["csr", "csc"], order="C")

    def _fit_resample(self, X: Any, y: np.ndarray) -> tuple[Any, np.ndarray]:
        classes = Classes(y)
        # Twice each, or so many distinct labels would be taken for a regression target.
        check_classification_targets(np.repeat(classes.labels, 2))
        self._fit_rows(X, classes)
        return take(X, self.sample_indices_), take(y, self.sample_indices_)

    def _fit_rows(self, X: Any, classes: Classes) -> None:
        strategy, kind = self.sampling_strategy, self._sampling_type
        if isinstance(strategy, str) and kind != "bypass":
            targets = classes.labels[named_targets(strategy, classes.counts, kind)]
            self.sampling_strategy_ = OrderedDict.fromkeys(targets, classes.counts.min())
        else:
            self.sampling_strategy_ = check_sampling_strategy(strategy, classes.y, kind)
        self.sample_indices_ = self._choose_rows(X, classes)

    def _like(self, given: Any, kept: Any) -> Any:
        if hasattr(given, "iloc"):
            return given.iloc[self.sample_indices_]
        return kept.tolist() if isinstance(given, list) else kept


def on_engine(estimator: Any) -> Any:
    """A clone of a searcher or classifier, as our drop-in if it is scikit-learn's own class."""
    estimator = clone(estimator)
    drop_in = {
        neighbors.NearestNeighbors: NearestNeighbors,
        neighbors.KNeighborsClassifier: KNeighborsClassifier,
    }.get(type(estimator))
    return estimator if drop_in is None else drop_in(**estimator.get_params(deep=False))


def make_searcher(n_neighbors: Any, n_jobs: int | None, *, counts_self: bool = False) -> Any:
    """The searcher for an `n_neighbors` parameter, which is a number or a searcher."""
    if isinstance(n_neighbors, Integral):
        return NearestNeighbors(n_neighbors=n_neighbors + counts_self, n_jobs=n_jobs)
    searcher = on_engine(n_neighbors)
    return searcher if n_jobs is None else searcher.set_params(n_jobs=n_jobs)


def other_neighbours(searcher: Any, X: Any, rows: np.ndarray, k: int) -> np.ndarray:
    """The k nearest other rows to each of `rows`, from a searcher that was fitted on X.

    A row is left out by its number: among duplicates it need not be its own first neighbour.
    """
    if len(rows) == 0:
        return np.empty((0, k), dtype=np.intp)
    if index_of(searcher) is not None and 4 * len(rows) > 3 * X.shape[0]:
        return searcher.kneighbors(None, k, return_distance=False).take(rows, axis=0)
    found = searcher.kneighbors(take(X, rows), k + 1, return_distance=False)
    past_self = np.logical_or.accumulate(found[:, :-1] == rows[:, None], axis=1)
    return np.where(past_self, found[:, 1:], found[:, :-1])
