"""Edited nearest neighbours: once, repeatedly, and with growing neighbourhoods."""

from typing import Any

import numpy as np
from imblearn import under_sampling

from fastproto.imblearn._base import (
    Classes,
    RowSampler,
    make_searcher,
    named_targets,
    other_neighbours,
    take,
)
from fastproto.sklearn._voting import any_in_row, winners


def _outvoted(classes: Classes, rows: np.ndarray, neighbours: np.ndarray, kind: str) -> np.ndarray:
    """Those of `rows` that their neighbours disagree with: any of them, or the "mode"."""
    votes, own = classes.codes[neighbours], classes.codes[rows]
    disputed = any_in_row(votes != own[:, None])
    if kind == "all":
        return rows[disputed]
    return rows[disputed][winners(votes[disputed], len(classes)) != own[disputed]]


class _Passes:
    """Editing passes over the survivors, which search again only for rows that lost a neighbour."""

    def __init__(self, sampler: Any, searcher: Any, X: Any, classes: Classes) -> None:
        self.sampler, self.searcher, self.X, self.classes = sampler, searcher, X, classes
        self.survivors = np.arange(X.shape[0])
        self.counts = classes.counts
        # The extra last row is never alive. It is the neighbour of rows not yet searched for.
        self.alive = np.append(np.ones(X.shape[0], dtype=bool), False)
        self.neighbours = np.full((X.shape[0], searcher.n_neighbors - 1), X.shape[0])

    def edit(self, k: int) -> bool:
        """Drop the rows that their k neighbours outvote, and say whether there were any."""
        codes = self.classes.codes
        judged = np.flatnonzero(self._targets()[codes[self.survivors]])
        rows = self.survivors[judged]
        bereft = any_in_row(~self.alive[take(self.neighbours, rows)[:, :k]])
        self._search(judged[bereft], k)
        voters = take(self.neighbours, rows)[:, :k]
        dropped = _outvoted(self.classes, rows, voters, self.sampler.kind_sel)
        self.alive[dropped] = False
        self.survivors = np.flatnonzero(self.alive)
        self.counts = self.counts - np.bincount(codes[dropped], minlength=len(self.classes))
        return len(dropped) > 0

    def went_too_far(self, *, allow_minority: bool = False) -> bool:
        """Whether a class is gone, or has become smaller than the minority was."""
        minority = self.classes.first_rarest
        too_small = np.delete(self.counts, minority).min() < self.classes.counts[minority]
        return self.counts.min() == 0 or (too_small and not allow_minority)

    def _targets(self) -> np.ndarray:
        """The classes to edit. A named strategy is read anew on the survivors in each pass."""
        strategy = self.sampler.sampling_strategy
        if isinstance(strategy, str):
            return named_targets(strategy, self.counts, "clean-sampling")
        return self.classes.among(self.sampler.sampling_strategy_)

    def _search(self, positions: np.ndarray, k: int) -> None:
        if len(positions) == 0:
            return
        survivors = self.survivors
        X = self.X if len(survivors) == self.X.shape[0] else take(self.X, survivors)
        width = max(k, min(self.neighbours.shape[1], len(survivors) - 1))
        found = other_neighbours(self.searcher.fit(X), X, positions, width)
        self.neighbours[survivors[positions], :width] = survivors[found]


class EditedNearestNeighbours(RowSampler, under_sampling.EditedNearestNeighbours):
    """`imblearn.under_sampling.EditedNearestNeighbours` on the engine."""

    def _choose_rows(self, X: Any, classes: Classes) -> np.ndarray:
        self.nn_ = make_searcher(self.n_neighbors, self.n_jobs, counts_self=True).fit(X)
        rows = np.flatnonzero(classes.among(self.sampling_strategy_)[classes.codes])
        kept = np.ones(X.shape[0], dtype=bool)
        neighbours = other_neighbours(self.nn_, X, rows, self.nn_.n_neighbors - 1)
        kept[_outvoted(classes, rows, neighbours, self.kind_sel)] = False
        return classes.grouped(np.flatnonzero(kept))


def _set_editor(sampler: Any) -> None:
    """Give a many-pass sampler the `nn_` and `enn_` that describe one of its passes."""
    sampler.nn_ = make_searcher(sampler.n_neighbors, sampler.n_jobs, counts_self=True)
    sampler.enn_ = EditedNearestNeighbours(
        sampling_strategy=sampler.sampling_strategy,
        n_neighbors=sampler.nn_,
        kind_sel=sampler.kind_sel,
        n_jobs=sampler.n_jobs,
    )


class RepeatedEditedNearestNeighbours(RowSampler, under_sampling.RepeatedEditedNearestNeighbours):
    """`imblearn.under_sampling.RepeatedEditedNearestNeighbours` on the engine."""

    def _choose_rows(self, X: Any, classes: Classes) -> np.ndarray:
        _set_editor(self)
        passes = _Passes(self, make_searcher(self.nn_, self.n_jobs), X, classes)
        self.n_iter_ = 0
        while self.n_iter_ < self.max_iter:
            self.n_iter_ += 1
            if not passes.edit(self.nn_.n_neighbors - 1) or passes.went_too_far():
                break
        return classes.grouped(passes.survivors)


class AllKNN(RowSampler, under_sampling.AllKNN):
    """`imblearn.under_sampling.AllKNN` on the engine."""

    def _choose_rows(self, X: Any, classes: Classes) -> np.ndarray:
        _set_editor(self)
        # As in the parent, a searcher gives only its number of neighbours, not its metric.
        passes = _Passes(self, make_searcher(self.nn_.n_neighbors, self.n_jobs), X, classes)
        for k in range(1, self.nn_.n_neighbors):
            passes.edit(k)
            if passes.went_too_far(allow_minority=self.allow_minority):
                break
        return classes.grouped(passes.survivors)
