"""Samplers that drop rows at the classes' borders and keep the others in their order."""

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
    nearest = other_neighbours(searcher, X, rows, 1)[:, 0]
    foreign = codes[nearest] != codes[rows]
    rows, nearest = rows[foreign], nearest[foreign]
    mutual = other_neighbours(searcher, X, nearest, 1)[:, 0] == rows
    linked = np.zeros(len(codes), dtype=bool)
    linked[rows[mutual]] = linked[nearest[mutual]] = True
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
        self.edited_nearest_neighbours_.fit_resample(X, classes.y)
        kept = np.zeros(X.shape[0], dtype=bool)
        kept[self.edited_nearest_neighbours_.sample_indices_] = True

        minority = classes.members[classes.first_rarest]
        to_clean = classes.among(self.sampling_strategy_)
        to_clean &= classes.counts > len(minority) * self.threshold_cleaning
        self.classes_to_clean_ = [classes.labels[c] for c in classes.by_appearance if to_clean[c]]

        predicted = self.nn_.fit(X, classes.y).predict(take(X, minority))
        misclassified = minority[predicted != classes.y[minority]]
        culprits = other_neighbours(self.nn_, X, misclassified, self.nn_.n_neighbors)
        kept[culprits[to_clean[classes.codes[culprits]]]] = False
        return np.flatnonzero(kept)
