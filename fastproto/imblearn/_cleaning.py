"""Samplers that drop rows at the classes' borders and keep the others in their order."""

from numbers import Integral
from typing import Any

import numpy as np
from imblearn import under_sampling

from fastproto.imblearn._base import (
    Classes,
    RowSampler,
    make_searcher,
    on_engine,
    other_neighbours,
    take,
)
from fastproto.imblearn._editing import EditedNearestNeighbours


def outside_links(X: Any, codes: np.ndarray, targets: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """The rows that are in no Tomek link, or whose class is not among the targets."""
    searcher = make_searcher(1, n_jobs).fit(X)
    # Every link has an end outside the largest class, which in imbalanced data is few rows.
    rows = np.flatnonzero(codes != np.bincount(codes).argmax())
    nearest = np.full(len(codes), -1)
    nearest[rows] = other_neighbours(searcher, X, rows, 1)[:, 0]
    ends = rows[codes[nearest[rows]] != codes[rows]]
    partners = nearest[ends]
    unsearched = np.unique(partners[nearest[partners] < 0])
    nearest[unsearched] = other_neighbours(searcher, X, unsearched, 1)[:, 0]
    mutual = nearest[partners] == ends
    linked = np.zeros(len(codes), dtype=bool)
    linked[ends[mutual]] = linked[partners[mutual]] = True
    return np.flatnonzero(~(linked & targets[codes]))


class TomekLinks(RowSampler, under_sampling.TomekLinks):
    """`imblearn.under_sampling.TomekLinks` on the engine."""

    def _choose_rows(self, X: Any, classes: Classes) -> np.ndarray:
        return outside_links(X, classes.codes, classes.among(self.sampling_strategy_), self.n_jobs)


class NeighbourhoodCleaningRule(RowSampler, under_sampling.NeighbourhoodCleaningRule):
    """`imblearn.under_sampling.NeighbourhoodCleaningRule` on the engine."""

    nn_: Any
    edited_nearest_neighbours_: Any

    def _validate_estimator(self) -> None:
        super()._validate_estimator()
        self.nn_ = on_engine(self.nn_)
        editor = self.edited_nearest_neighbours_
        if type(editor) is under_sampling.EditedNearestNeighbours:
            parameters = editor.get_params(deep=False)
            self.edited_nearest_neighbours_ = EditedNearestNeighbours(**parameters)

    def _choose_rows(self, X: Any, classes: Classes) -> np.ndarray:
        self._validate_estimator()
        editor = self.edited_nearest_neighbours_
        if self.edited_nearest_neighbours is None and isinstance(self.n_neighbors, Integral):
            # Both steps are then plain Euclidean searches of X, so they share one index.
            editor._fit_rows(X, classes)
            self.nn_.fit(editor.nn_, classes.y)
            editor.n_features_in_ = self.nn_.n_features_in_ = X.shape[1]
        else:
            editor.fit_resample(X, classes.y)
            self.nn_.fit(X, classes.y)
        kept = np.zeros(X.shape[0], dtype=bool)
        kept[editor.sample_indices_] = True

        minority = classes.members[classes.first_rarest]
        to_clean = classes.among(self.sampling_strategy_)
        to_clean &= classes.counts > len(minority) * self.threshold_cleaning
        self.classes_to_clean_ = [classes.labels[c] for c in classes.by_appearance if to_clean[c]]

        predicted = self.nn_.predict(take(X, minority))
        misclassified = minority[predicted != classes.y[minority]]
        culprits = other_neighbours(self.nn_, X, misclassified, self.nn_.n_neighbors)
        kept[culprits[to_clean[classes.codes[culprits]]]] = False
        return np.flatnonzero(kept)
