"""The pairs of classes in order of their gaps, measuring only the gaps that can matter."""

import heapq
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fastproto._auto import best_tree
from fastproto._diameter import diameter_of, key_over, surely_over
from fastproto._distances import measure_all
from fastproto._kernels import kernels
from fastproto._parallel import run_each
from fastproto._progress import Crew
from fastproto._risk import lengths_of
from fastproto._search import search_nearest
from fastproto._tree import build_tree

MAX_CLASSES = 50_000
MAX_NEAR_PAIRS = 5_000_000  # about 3,000 classes that all overlap
WAVE = 64  # pairs whose gaps are measured together
SCANNED_CELLS = 2**13  # a class this small is scanned sooner than a query is encoded
TASK_CELLS = 2**32  # of a scan, between two looks at Ctrl-C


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
        self.horizons = np.maximum(2 * self.radii, lengths_of(rows, closest.values[:, 0]))
        self.pairs, self.floors = self._near_pairs(centres)
        self.met: list[tuple[float, int, int]] = []

    @cached_property
    def trees(self) -> list["kernels.Tree"]:
        return [
            build_tree(some, "kd_tree", Crew())
            if len(some) * some.width <= SCANNED_CELLS
            else best_tree(some, self.crew.quiet, twins=False)
            for some in self.classes
        ]

    def far_apart(self, gap: float, one: int, other: int) -> bool:
        """Whether the gap exceeds the sum of the diameters. Each is one to two radii."""
        radii = self.radii[one] + self.radii[other]
        if gap <= radii or gap > surely_over(2 * radii):
            return gap > radii
        return gap > sum(diameter_of(self.classes[code], self.crew.quiet) for code in (one, other))

    def __iter__(self) -> Iterator[tuple[float, int, int]]:
        """Yield (gap, class, later class). A gap is measured once its floor comes up."""
        measured: list[tuple[float, int, int]] = []
        taken, total = 0, len(self.pairs)
        while measured or taken < total:
            # Each pair is counted once when measured, and once when dealt with.
            self.crew.report("pairing classes", 2 * taken - len(measured), 2 * total)
            if taken < total and not (measured and measured[0][0] < self.floors[taken]):
                wave = slice(taken, min(total, taken + WAVE))
                for found in self._measure(self.pairs[wave], self.floors[wave]):
                    heapq.heappush(measured, found)
                taken = wave.stop
            else:
                gap, one, other = heapq.heappop(measured)
                if self._matters(gap, one, other):
                    self.met.append((gap, one, other))
                    yield gap, one, other
        self.crew.report("pairing classes", 2 * total, 2 * total)

    def still_near(self) -> list[tuple[int, int]]:
        """After the last pair: those in which a row could yet be misclassified."""
        return [(one, other) for gap, one, other in self.met if self._matters(gap, one, other)]

    def _matters(self, gap: float, one: int, other: int) -> bool:
        return gap <= surely_over(max(self.horizons.item(one), self.horizons.item(other)))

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

    def _measure(
        self, pairs: NDArray[np.int32], floors: NDArray[np.float64]
    ) -> list[tuple[float, int, int]]:
        """The pairs whose gaps are within a horizon. The smaller class searches the larger."""
        horizons = surely_over(self.horizons[pairs].max(axis=1))
        pairs, horizons = pairs[floors <= horizons].tolist(), horizons[floors <= horizons]
        limits = key_over(self.rows, horizons).tolist()
        keys, tasks, cells, trees = [np.inf] * len(pairs), [], 0, self.trees
        for i, (one, other) in enumerate(pairs):
            small, large = sorted((trees[one], trees[other]), key=len)
            each = len(large) * large.width
            step = max(64, TASK_CELLS // each // (1 if large.coded else 16))
            tasks += [(i, small, large, start, step) for start in range(0, len(small), step)]
            cells += len(small) * (each if large.coded else 2**12 * large.width)
        found = [np.inf] * len(tasks)

        def search(task: int) -> None:
            i, small, large, start, step = tasks[task]
            stop = min(len(small), start + step)
            found[task] = key = kernels.narrow_gap(small, large, limits[i], start, stop)
            limits[i] = min(limits[i], key)  # if threads race here, either limit is safe

        if tasks:
            seconds_each = 1e-6 + 3e-12 * cells / len(tasks)
            threads = self.crew.threads if seconds_each > 3e-5 else 1
            run_each(search, len(tasks), threads, seconds_each)
        for (i, *_), key in zip(tasks, found, strict=True):
            keys[i] = min(keys[i], key)
        gaps = lengths_of(self.rows, np.array(keys)).tolist()
        return [(gap, *pair) for gap, pair in zip(gaps, pairs, strict=True) if gap < np.inf]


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
