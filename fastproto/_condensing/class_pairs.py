"""The pairs of classes in order of their gaps, measuring only the gaps that can matter."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastproto._auto import best_tree
from fastproto._diameter import diameter_of
from fastproto._distances import measure_all
from fastproto._kernels import kernels
from fastproto._keys import key_over, lengths_of, surely_over
from fastproto._parallel import run_ranges
from fastproto._progress import Crew
from fastproto._search import search_nearest
from fastproto._tree import build_tree

MAX_CLASSES = 50_000
MAX_NEAR_PAIRS = 5_000_000  # about 3,000 classes that all overlap
WAVE = 64  # the fewest pairs whose gaps are measured together
STRIDE = 256  # pairs between two reports of progress
SMALL_CLASS = 2048  # rows, up to which choosing a tree by trials does not pay
TASK_CELLS = 2**28  # of a scan, in one task
LONGEST_STEP = 2**12  # queries in one task


class Pairs(NamedTuple):
    gaps: NDArray[np.float64]  # as keys
    classes: NDArray[np.int32]  # a class, and a later one

    def take(self, which: slice | NDArray) -> "Pairs":
        return Pairs(self.gaps[which], self.classes[which])

    def listed(self) -> list[tuple[float, int, int]]:
        return list(zip(self.gaps.tolist(), *self.classes.T.tolist(), strict=True))


NO_PAIRS = Pairs(np.empty(0), np.empty((0, 2), np.int32))


class ClassPairs:
    """Each class lies in a ball about one of its rows, which bounds its gaps and its diameter.

    A pair matters only if its gap is within a class's `horizon`. That covers the class's
    closest pair, and then its rows' distances to their prototypes, which the caller lowers.
    """

    def __init__(self, rows: "kernels.Rows", members: list[NDArray[np.int64]], crew: Crew) -> None:
        if len(members) > MAX_CLASSES:
            raise _too_many(f"{MAX_CLASSES:,} classes, and y has {len(members):,}")
        self.rows, self.crew = rows, crew
        self.classes = [rows.take(some) for some in members]
        places, radii = zip(*(_ball_about(some, crew.quiet) for some in self.classes), strict=True)
        self.radii = np.array(radii)
        centres = rows.take(np.array([some[at] for some, at in zip(members, places, strict=True)]))
        closest = search_nearest(
            best_tree(centres, crew.quiet), centres, 1, crew.quiet, leave_out=True
        )
        self.to_next_centre = lengths_of(rows, closest.values[:, 0])
        self.horizons = np.maximum(2 * self.radii, self.to_next_centre)
        self.pairs, self.floors = self._near_pairs(centres)
        self.sizes = np.array([len(some) for some in members])
        self.steps = np.clip(TASK_CELLS // (self.sizes * rows.width), 64, LONGEST_STEP)
        self.met = [NO_PAIRS]

    @cached_property
    def trees(self) -> list["kernels.Tree"]:
        return [_tree_of(some, self.crew.quiet) for some in self.classes]

    def far_apart(self, gap: float, one: int, other: int) -> bool:
        """Whether the gap, a key, exceeds the sum of the diameters. Each is one to two radii."""
        gap = float(lengths_of(self.rows, np.array(gap)))
        radii = self.radii[one] + self.radii[other]
        if gap <= radii or gap > surely_over(2 * radii):
            return gap > radii
        return gap > sum(diameter_of(self.classes[code], self.crew.quiet) for code in (one, other))

    def only_two_far_apart(self) -> bool:
        """`far_apart`, where there are two classes. Their gap is at most that of their centres."""
        if self.to_next_centre[0] <= self.radii.sum():
            return False
        return any(self.far_apart(*pair) for some in self for pair in some.listed())

    def __iter__(self) -> Iterator[Pairs]:
        """Yield a few at a time. A gap is measured once its floor comes up."""
        measured, taken, total = NO_PAIRS, 0, len(self.pairs)
        while taken < total:
            # Each pair is counted once when measured, and once when dealt with.
            crew = self.crew.within("pairing classes", 2 * taken - len(measured.gaps), 2 * total)
            # A wave grows with the pairs that wait, as they are sorted again after it.
            wave = slice(taken, min(total, taken + max(WAVE, len(measured.gaps) // 2)))
            measured = _joined([measured, self._measure(self.pairs[wave], self.floors[wave], crew)])
            taken, gaps = wave.stop, lengths_of(self.rows, measured.gaps)
            ready = gaps < (self.floors[taken] if taken < total else np.inf)
            due, measured = measured.take(ready), measured.take(~ready)
            due = due.take(np.lexsort((due.classes[:, 1], due.classes[:, 0], gaps[ready])))
            for start in range(0, len(due.gaps), STRIDE):
                left = len(measured.gaps) + len(due.gaps) - start
                self.crew.report("pairing classes", 2 * taken - left, 2 * total)
                self.met.append(self._mattering(due.take(slice(start, start + STRIDE))))
                yield self.met[-1]
        self.crew.report("pairing classes", 2 * total, 2 * total)

    def still_near(self) -> Pairs:
        """After the last pair: those in which a row could yet be misclassified, by gap."""
        near = self._mattering(_joined(self.met))
        return near.take(np.argsort(near.gaps, kind="stable"))

    def _horizons_of(self, classes: NDArray[np.int32]) -> NDArray[np.float64]:
        return surely_over(np.maximum(self.horizons[classes[:, 0]], self.horizons[classes[:, 1]]))

    def _mattering(self, pairs: Pairs) -> Pairs:
        return pairs.take(lengths_of(self.rows, pairs.gaps) <= self._horizons_of(pairs.classes))

    def _near_pairs(self, centres: "kernels.Rows") -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """The pairs that may matter, by rising floor: a lower bound on the gap."""
        count, radii, pairs, floors = len(centres), surely_over(self.radii), [], []
        for some in np.array_split(np.arange(count), 1 + count**2 // 2**19):
            apart = lengths_of(centres, measure_all(centres.take(some), centres, self.crew.quiet))
            floor = 2 * apart - surely_over(apart) - radii[some, None] - radii
            near = floor <= surely_over(np.maximum(self.horizons[some, None], self.horizons))
            near &= some[:, None] < np.arange(count)
            pairs.append((np.argwhere(near) + np.array([some[0], 0])).astype(np.int32))
            floors.append(floor[near])
            if sum(map(len, floors)) > MAX_NEAR_PAIRS:
                raise _too_many(f"{MAX_NEAR_PAIRS:,} pairs of classes that lie near each other")
        order = np.argsort(np.concatenate(floors))
        return np.concatenate(pairs)[order], np.concatenate(floors)[order]

    def _measure(self, pairs: NDArray[np.int32], floors: NDArray[np.float64], crew: Crew) -> Pairs:
        """The pairs whose gaps are within a horizon."""
        horizons = self._horizons_of(pairs)
        pairs, limits = pairs[floors <= horizons], key_over(self.rows, horizons[floors <= horizons])
        if not len(pairs):
            return NO_PAIRS
        tasks = self._tasks_for(pairs)
        found = np.empty(len(tasks))
        narrow = partial(kernels.narrow_gaps, self.trees, tasks, limits, found)

        def report(done: int, total: int) -> None:
            crew.report("searching", done * len(pairs) // total, len(pairs))

        seconds_each = 1e-6 + 3e-8 * float(np.mean(tasks[:, 4] - tasks[:, 3]))
        run_ranges(narrow, len(tasks), crew.threads, seconds_each=seconds_each, report=report)
        gaps = np.full(len(pairs), np.inf)
        np.minimum.at(gaps, tasks[:, 0], found)
        return Pairs(gaps, pairs).take(gaps < np.inf)

    def _tasks_for(self, pairs: NDArray[np.int32]) -> NDArray[np.int64]:
        """See gaps.pyx. The smaller class searches the larger, a step of its rows in each task."""
        swapped = self.sizes[pairs[:, 0]] > self.sizes[pairs[:, 1]]
        small, large = np.where(swapped[:, None], pairs[:, ::-1], pairs).T
        order = np.argsort(large)
        counts = -(-self.sizes[small] // self.steps[large])[order]
        pair = np.repeat(order, counts)
        small, large, steps = small[pair], large[pair], self.steps[large[pair]]
        first = (np.arange(len(pair)) - np.repeat(counts.cumsum() - counts, counts)) * steps
        last = np.minimum(first + steps, self.sizes[small])
        return np.column_stack([pair, large, small, first, last])


def _joined(parts: list[Pairs]) -> Pairs:
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def _tree_of(rows: "kernels.Rows", crew: Crew) -> "kernels.Tree":
    """A tag for each row lets a search skip all but the prototypes."""
    tags = np.arange(len(rows), dtype=np.int32)
    if len(rows) > SMALL_CLASS:
        return best_tree(rows, crew, tags=tags, twins=False)
    if len(rows) >= 48 and rows.width >= 12:  # fewer are scanned sooner than a query is encoded
        return build_tree(rows, "brute", Crew(), tags=tags, twins=False)
    return build_tree(rows, "kd_tree", Crew(), tags=tags, twins=False)


def _ball_about(rows: "kernels.Rows", crew: Crew) -> tuple[int, float]:
    """A central row, from a sample, and its distance from the farthest."""
    step = 1 + len(rows) // 32
    sample = rows.take(np.arange(0, len(rows), step))
    keys = measure_all(sample, sample, crew).max(axis=1)
    centre = int(keys.argmin()) * step
    key = measure_all(rows.take(np.array([centre])), rows, crew).max() if step > 1 else keys.min()
    return centre, float(lengths_of(rows, key))


def _too_many(what: str) -> ValueError:
    return ValueError(f"method='stolp_pairwise' has a limit of {what}: use method='stolp'")
