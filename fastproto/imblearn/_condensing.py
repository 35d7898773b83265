"""Samplers that keep some seeds of each class, and the rows mistaken for the minority."""

from collections.abc import Callable
from typing import Any

import numpy as np
from imblearn import under_sampling
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.utils import check_random_state

from fastproto.imblearn._base import Classes, RowSampler, on_engine, take
from fastproto.imblearn._cleaning import outside_links
from fastproto.imblearn._sweep import Sweep
from fastproto.sklearn import KNeighborsClassifier
from fastproto.sklearn._search import engine_metric

# Rows predicted at a time while looking for the next misclassified one.
_LOOKAHEAD = 256


class _Contest:
    """One class against the minority, which is kept whole."""

    def __init__(
        self, classifier: Any, X: Any, classes: Classes, code: int, seeds: np.ndarray
    ) -> None:
        self.classifier, self.X, self.y, self.seeds = classifier, X, classes.y, seeds
        # The class that `sampling_strategy` spares: among equally small ones, the lowest label.
        self.minority = classes.members[classes.counts.argmin()]
        self.candidates = np.setdiff1d(classes.members[code], seeds, assume_unique=True)

    def fit(self, prototypes: np.ndarray) -> None:
        rows = np.concatenate([self.minority, prototypes])
        self.classifier.fit(take(self.X, rows), self.y[rows])

    def misclassified(self, rows: np.ndarray) -> np.ndarray:
        if len(rows) == 0:
            return rows
        return rows[self.classifier.predict(take(self.X, rows)) != self.y[rows]]

    def add_at_once(self) -> np.ndarray:
        """The seeds, and every row that they misclassify."""
        self.fit(self.seeds)
        return np.concatenate([self.seeds, self.misclassified(self.candidates)])

    def add_in_turn(self) -> np.ndarray:
        """The seeds, and each row that is misclassified when its turn comes."""
        metric = self._plain_vote_metric()
        if metric is None:
            return self._refit_for_each_addition()
        own, rival = self.y[self.seeds[0]], self.y[self.minority[0]]
        prototypes = self.seeds
        if own != rival:
            sweep = Sweep(self.X[self.candidates], metric, self.classifier.n_jobs)
            k = self.classifier.n_neighbors
            added = sweep.run(self.X[self.seeds], self.X[self.minority], k, wins_ties=own < rival)
            prototypes = np.concatenate([self.seeds, self.candidates[added]])
        self.fit(prototypes)
        return prototypes

    def _plain_vote_metric(self) -> str | None:
        """The engine's metric, if the classifier is an unweighted vote that the engine can run."""
        vote = self.classifier
        if type(vote) is not KNeighborsClassifier or vote.weights not in ("uniform", None):
            return None
        if issparse(self.X) or vote.n_neighbors > len(self.minority) + len(self.seeds):
            return None
        metric = engine_metric(vote.metric, vote.p, vote.metric_params)
        return None if metric == "cosine" and not self.X.any(axis=1).all() else metric

    def _refit_for_each_addition(self) -> np.ndarray:
        prototypes, waiting = self.seeds, self.candidates
        self.fit(prototypes)
        while len(waiting):
            wrong = self.misclassified(waiting[:_LOOKAHEAD])
            if len(wrong):
                prototypes, waiting = np.append(prototypes, wrong[0]), waiting[waiting > wrong[0]]
                self.fit(prototypes)
            else:
                waiting = waiting[_LOOKAHEAD:]
        return prototypes


def _condense(
    sampler: Any, X: Any, classes: Classes, grow: Callable[[_Contest], np.ndarray]
) -> np.ndarray:
    """The rows of each class in turn: those that `grow` keeps, or all if it is not a target."""
    classifier = on_engine(sampler._validate_estimator())
    random_state = check_random_state(sampler.random_state)
    sampler.estimators_ = []
    kept = list(classes.members)
    for code in np.flatnonzero(classes.among(sampler.sampling_strategy_)).tolist():
        # The parent's draw, so that a random_state gives the same seeds; repeats count once.
        drawn = random_state.randint(classes.counts[code], size=sampler.n_seeds_S)
        seeds = kept[code][list(dict.fromkeys(drawn))]
        sampler.estimators_.append(clone(classifier))
        kept[code] = grow(_Contest(sampler.estimators_[-1], X, classes, code, seeds))
    return np.concatenate(kept)


class CondensedNearestNeighbour(RowSampler, under_sampling.CondensedNearestNeighbour):
    """`imblearn.under_sampling.CondensedNearestNeighbour` on the engine."""

    def _choose_rows(self, X: Any, classes: Classes) -> np.ndarray:
        return _condense(self, X, classes, _Contest.add_in_turn)


class OneSidedSelection(RowSampler, under_sampling.OneSidedSelection):
    """`imblearn.under_sampling.OneSidedSelection` on the engine."""

    def _choose_rows(self, X: Any, classes: Classes) -> np.ndarray:
        rows = _condense(self, X, classes, _Contest.add_at_once)
        targets = classes.among(self.sampling_strategy_)
        kept = outside_links(take(X, rows), classes.codes[rows], targets, self.n_jobs)
        return rows[kept]
