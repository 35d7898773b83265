"""The growing set of prototypes that every condenser shares. A method says only what to add."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fastproto._auto import best_tree
from fastproto._checkpoint import Checkpoint
from fastproto._kernels import kernels
from fastproto._progress import Crew
from fastproto._search import search_reached

LARGEST_BATCH = 256
HITS_PER_ROW = 4  # the most, on average, that a batch may hold: this keeps memory linear


@dataclass(frozen=True)
class Problem:
    """Distinct rows to condense. Classes are numbered by their first row."""

    rows: "kernels.Rows"
    codes: NDArray[np.int32]
    crew: Crew
    start: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    tolerance: float = 0.0
    checkpoint: Checkpoint = field(default_factory=Checkpoint)

    def build_tree(self) -> "kernels.Tree":
        return best_tree(self.rows, self.crew, tags=self.codes, twins=False)

    def unseeded(self) -> NDArray[np.bool_]:
        """For each class, whether `start` lacks it."""
        return np.bincount(self.codes[self.start], minlength=self.codes.max() + 1) == 0

    def seeds(self, queue: NDArray[np.int64]) -> NDArray[np.int64]:
        """The first row in the queue of each unseeded class, in class order."""
        unseeded = self.unseeded()
        places = np.full(len(unseeded), len(queue))
        for start in range(0, len(queue), 2**16):
            codes = self.codes[queue[start : start + 2**16]]
            np.minimum.at(places, codes, np.arange(start, start + len(codes)))
            if (places[unseeded] < len(queue)).all():
                break
        return queue[places[unseeded]]


class Growth:
    """Prototypes, and each row's nearest. `queue` orders the rows for `next_misclassified`.

    On a tree that prunes, each new prototype searches at once. With byte codes, a pass over the
    data for each would wait on memory, so the likely next ones are measured in one pass, and
    their hits replayed when their turn comes. A row's reach only falls, so old hits stay enough.
    """

    def __init__(
        self, problem: Problem, tree: "kernels.Tree", queue: NDArray[np.int64] | None = None
    ) -> None:
        self.problem, self.crew = problem, problem.crew
        self.state = kernels.GrowthState(tree, problem.codes, queue)
        narrow = tree.bounds == kernels.Bounds.BOXES and tree.width <= kernels.SHADOW_WIDTH
        self._add = kernels.GrowthShadows(self.state).add if narrow else self.state.add
        self.prototypes: list[int] = []
        self._allowed = problem.tolerance * len(tree)
        self._batched = tree.coded and len(tree) * tree.width > 2**17
        self._batch = 1
        self._hits: dict[int, tuple[NDArray[np.float64], NDArray[np.int64]]] = {}
        self._most_misclassified = 1

    @property
    def done(self) -> bool:
        return self.state.misclassified <= self._allowed

    def next_misclassified(self, place: int = 0) -> int:
        """The first in the queue from this place on, or -1."""
        return self.state.next_wrong(place)

    def add(self, row: int) -> None:
        """Add a misclassified row, expecting those after it in the queue to come next."""
        while self._batched and row not in self._hits:
            self._measure_likely(row)
        self._commit(row)

    def add_all(self, rows: Iterable[int]) -> None:
        rows, first = list(rows), len(self.prototypes)
        # Any order gives the same state. In sorted order, each row could take over most others.
        waiting = np.random.default_rng(0).permutation(rows).tolist()
        while waiting:
            while self._batched and waiting[-1] not in self._hits:
                self._measure(waiting[-self._batch :][::-1])
            self._commit(waiting.pop())
        self.prototypes[first:] = rows

    def finish(self) -> NDArray[np.int64]:
        self.crew.report("condensing", self._most_misclassified, self._most_misclassified)
        return np.array(self.prototypes, np.int64)

    def _commit(self, row: int) -> None:
        if self._batched:
            self.state.add_found(row, *self._hits.pop(row))
        else:
            self._add(row)
        self.prototypes.append(row)
        if self.crew.progress is not None and len(self.prototypes) % 16 == 0:
            left = self.state.misclassified
            self._most_misclassified = most = max(self._most_misclassified, left + 1)
            self.crew.report("condensing", most - 1 - left, most)

    def _measure_likely(self, row: int) -> None:
        """Measure the rows next in the queue, and those that they would put ahead of them."""
        state, window = self.state, []
        while row >= 0 and len(window) < self._batch:
            window.append(row)
            horizon = state.place_of(row) + 1
            row = state.next_wrong(horizon)
        likely = dict.fromkeys(window)
        for row in window:  # which grows, as each spoiled row may spoil more
            if row in self._hits and len(window) < 2 * self._batch:
                spoiled = state.spoiled_by(row, *self._hits[row], horizon)
                window += [other for other in spoiled if other not in likely]
                likely.update(dict.fromkeys(spoiled))
        self._hits = {row: self._hits[row] for row in likely if row in self._hits}
        self._measure([row for row in likely if row not in self._hits])

    def _measure(self, rows: list[int]) -> None:
        reach, budget = self.state.reach, HITS_PER_ROW * len(self.problem.rows)
        reach.refit()
        most = budget // len(rows) if len(rows) > HITS_PER_ROW else None
        queries = self.problem.rows.take(np.array(rows))
        (keys, positions, ends), gave_up = search_reached(reach, queries, self.crew, most=most)
        for i, row in enumerate(rows):
            if i not in gave_up:
                self._hits[row] = (
                    keys[ends[i] : ends[i + 1]].copy(),
                    positions[ends[i] : ends[i + 1]].copy(),
                )
        if 0 in gave_up:
            self._batch = max(1, min(self._batch, len(rows)) // 4)
        elif 4 * len(keys) * self._batch <= budget * len(rows):
            self._batch = min(LARGEST_BATCH, 2 * self._batch)
