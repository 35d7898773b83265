"""One sweep of Hart's rule for a class against fixed rivals, in batches.

In a two-class vote of k neighbours, a row's own class wins with v votes exactly when v of its
prototypes are strictly nearer than its (k - v + 1)-th nearest rival, the row's *reach*. The
rivals never change, so a row only has to count the prototypes within its reach, and once it has
v it is settled for good. That lets whole batches of prototypes settle the rows after them, with
the result of going one row at a time.
"""

import numpy as np

from fastproto import Index, pairwise_distances

# Up to this many unsettled rows are taken one at a time, from their distances to each other.
_BLOCK = 256


class Sweep:
    """Finds the rows of `points` that are misclassified when their turn comes."""

    def __init__(self, points: np.ndarray, metric: str, n_jobs: int | None) -> None:
        self.points, self.metric, self.n_jobs = points, metric, n_jobs

    def run(self, seeds: np.ndarray, rivals: np.ndarray, k: int, *, wins_ties: bool) -> np.ndarray:
        """The rows that become prototypes, in order."""
        rows = np.arange(len(self.points))
        self.votes_needed = (k + 1) // 2 if wins_ties else k // 2 + 1
        rank = k - self.votes_needed + 1
        self.reach = np.full(len(rows), np.inf)
        if len(rows) and rank <= len(rivals):
            self.reach = self._nearest(rivals, self.points, rank)[:, -1]
        self.votes_lacking = np.full(len(rows), self.votes_needed)
        return self._add(self._unsettled(rows, seeds))

    def _nearest(self, references: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
        return Index(references, metric=self.metric, n_jobs=self.n_jobs).query(queries, k=k)[0]

    def _unsettled(self, rows: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
        """Count the votes of new prototypes, and return those of `rows` that need more."""
        if len(rows):
            k = min(self.votes_needed, len(prototypes))
            distances = self._nearest(prototypes, self.points[rows], k)
            self.votes_lacking[rows] -= (distances < self.reach[rows, None]).sum(axis=1)
        return rows[self.votes_lacking[rows] > 0]

    def _add(self, rows: np.ndarray) -> np.ndarray:
        """The prototypes among `rows`, which have counted every earlier prototype."""
        if len(rows) <= _BLOCK:
            return self._add_one_at_a_time(rows) if len(rows) else rows
        earlier, later = np.array_split(rows, 2)
        added = self._add(earlier)
        return np.concatenate([added, self._add(self._unsettled(later, self.points[added]))])

    def _add_one_at_a_time(self, rows: np.ndarray) -> np.ndarray:
        distances = pairwise_distances(self.points[rows], metric=self.metric, n_jobs=self.n_jobs)
        lacking = self.votes_lacking[rows].astype(np.int32)
        votes = (distances < self.reach[rows]).astype(np.int32)
        added = []
        for position in range(len(rows)):
            if lacking[position] > 0:
                added.append(position)
                lacking -= votes[position]
        return rows[added]
