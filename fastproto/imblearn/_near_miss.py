"""NearMiss: keep the rows of each class by their distances to the minority."""

import warnings
from typing import Any

import numpy as np
from imblearn import under_sampling
from sklearn.utils import gen_batches

from fastproto import Index
from fastproto.imblearn._base import Classes, RowSampler, make_searcher, take
from fastproto.sklearn._methods import ask_engine

# A searcher that cannot look for the farthest rows ranks them all, this many distances at a time.
_RANKED_AT_ONCE = 1 << 22


def _farthest_distances(searcher: Any, queries: Any, n_fitted: int) -> np.ndarray:
    """The distances from each query to its farthest fitted rows, ascending."""
    k = min(searcher.n_neighbors, n_fitted)
    found = ask_engine(searcher, Index.query, queries, k=k, farthest=True)
    if found is not None:
        return np.ascontiguousarray(found[0][:, ::-1])
    batches = gen_batches(queries.shape[0], max(1, _RANKED_AT_ONCE // n_fitted))
    return np.vstack([searcher.kneighbors(queries[b], n_fitted)[0][:, -k:].copy() for b in batches])


class NearMiss(RowSampler, under_sampling.NearMiss):
    """`imblearn.under_sampling.NearMiss` on the engine."""

    def _choose_rows(self, X: Any, classes: Classes) -> np.ndarray:
        minority = take(X, classes.members[classes.first_rarest])
        self.nn_ = make_searcher(self.n_neighbors, self.n_jobs).fit(minority)
        if self.version == 3:
            self.nn_ver3_ = make_searcher(self.n_neighbors_ver3, self.n_jobs)
        kept = list(classes.members)
        for code in np.flatnonzero(classes.among(self.sampling_strategy_)):
            wanted = self.sampling_strategy_[classes.labels[code]]
            ranked = self._ranked(take(X, kept[code]), minority)
            if len(ranked) < wanted:
                warnings.warn(
                    "The number of the samples to be selected is larger than the number of "
                    f"candidates: class {classes.labels[code]} keeps {len(ranked)}, not {wanted}.",
                    stacklevel=2,
                )
            kept[code] = kept[code][ranked[:wanted]]
        return np.concatenate(kept)

    def _ranked(self, points: Any, minority: Any) -> np.ndarray:
        """The candidates among one class's points, best first."""
        if self.version == 3:
            near = np.unique(self.nn_ver3_.fit(points).kneighbors(minority)[1])
            distances = self.nn_.kneighbors(take(points, near))[0]
            return near[np.argsort(-distances.sum(axis=1), kind="stable")]
        if self.version == 2:
            distances = _farthest_distances(self.nn_, points, minority.shape[0])
        else:
            distances = self.nn_.kneighbors(points)[0]
        return np.argsort(distances.sum(axis=1), kind="stable")
