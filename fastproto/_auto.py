"""`algorithm="auto"`: choosing a tree by counting the work of a few probing queries.

A *pilot* is a tree over every 16th row, with leaves a 16th of the size. Its nodes are about those
of the full tree, and its nearest neighbour is about the full tree's 16th, so its work scales up.
Boxes round so few points are too tight, though: a k-d tree whose pilot looks good is built, and
probed itself. Nothing is timed, so the choice is repeatable.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fastproto._distances import measure_all
from fastproto._kernels import isa, kernels
from fastproto._progress import Crew
from fastproto._search import search_nearest
from fastproto._tree import build_tree, default_leaf_size

THINNING = 16
PROBES = 16
ALWAYS_BOXES = 6  # up to this width, boxes win whatever the data
LIKELY_BOXES = 10  # and up to this, often enough to be built first
TINY_CELLS = 2**13  # no choice can repay probing so little
QUICK_CELLS = 2**17  # a k-d tree this small is quicker to build than to predict
WIDEST_COPY = 32  # past this width, only an Index may copy the rows into a k-d tree
SCREEN_NANOSECONDS = 1100  # what any screened query costs


def best_tree(
    rows: "kernels.Rows",
    crew: Crew,
    *,
    leaf_size: int | None = None,
    box_size: int | None = None,
    tags: NDArray[np.int32] | None = None,
    twins: bool = True,
    may_copy: bool = False,
) -> "kernels.Tree":
    """`box_size` is a leaf size for a k-d tree alone."""

    def build(algorithm: str) -> "kernels.Tree":
        size = box_size if box_size and algorithm == "kd_tree" else leaf_size
        return build_tree(rows, algorithm, crew, leaf_size=size, tags=tags, twins=twins)

    if rows.width <= ALWAYS_BOXES:
        return build("kd_tree")
    if len(rows) < 256 or len(rows) * rows.width <= TINY_CELLS:
        return build("kd_tree" if rows.width <= 24 else "brute")
    # Boxes prune less than the probes see when the target is an enemy, or a node's longest reach.
    trials = _Trials(rows, crew.quiet, 3 if not twins else 1 if tags is None else 2)
    return _choose(trials, build, may_copy or rows.width <= WIDEST_COPY)


def _choose(
    trials: "_Trials", build: Callable[[str], "kernels.Tree"], boxes_allowed: bool
) -> "kernels.Tree":
    count, width = len(trials.rows), trials.rows.width
    if width > 24 and not trials.has_structure():
        return build("brute")
    boxes, boxes_cost = None, math.inf
    if width <= LIKELY_BOXES or (boxes_allowed and count * width <= QUICK_CELLS):
        boxes = build("kd_tree")
        boxes_cost = trials.boxes_cost(boxes)
        if boxes_cost < SCREEN_NANOSECONDS:
            return boxes
    costs = {"brute": trials.screen_cost("brute")}
    roomy = width > 16 or count > 2**15  # or boxes do about as well as balls, with no pilot
    if roomy and min(costs["brute"], boxes_cost) > 2.5 * SCREEN_NANOSECONDS:
        costs["ball_tree"] = 1.15 * trials.screen_cost("ball_tree")  # its build shares less well
    screened = min(costs, key=costs.__getitem__)
    # On wide data even the pilot is dear, and boxes win only where balls prune nearly everything.
    boxes_allowed &= width <= WIDEST_COPY or trials.screened_share < 0.25
    # A pilot thins out repeated rows, among which boxes prune far better than it shows.
    if (
        boxes is None
        and boxes_allowed
        and (trials.repeated_share > 0.4 or trials.hopeful_boxes_cost() < costs[screened])
    ):
        boxes = build("kd_tree")
        boxes_cost = trials.boxes_cost(boxes)
    if boxes is not None and boxes_cost <= costs[screened]:
        return boxes
    del boxes  # before its replacement takes memory
    return build(screened)


# Multiples of the golden ratio spread evenly, and fall in step with no pattern in the rows.
def _spread(count: int, first: int, size: int) -> NDArray[np.int64]:
    return (np.arange(first, first + size) * 0.6180339887498949 % 1 * count).astype(np.int64)


class _Trials:
    """Costs in nanoseconds of a query and its share of the build, at rates fitted on AVX-512."""

    def __init__(self, rows: "kernels.Rows", crew: Crew, boxes_slowness: float) -> None:
        self.rows, self.crew, self.boxes_slowness = rows, crew, boxes_slowness
        self.size = min(max(len(rows) // THINNING, 128), 2**16, max(2**24 // rows.width, 128))
        self.probes = rows.take(_spread(len(rows), 0, PROBES))
        self.screened_share = 1.0  # of the rows, in the latest pilot
        self.repeated_share = 0.0  # of the probes, that have an equal row in it
        self.thinning = len(rows) / self.size
        # The number of queries is not known yet. This guess shares the build among them.
        self.rows_per_query = len(rows) / max(1000, min(len(rows) / 3, 20 * len(rows) ** 0.5))

    def sample(self, size: int) -> "kernels.Rows":
        return self.rows.take(_spread(len(self.rows), PROBES, size))

    def has_structure(self) -> bool:
        """Whether the nearest rows are much nearer than most. If not, no tree can prune."""
        size = min(self.size, max(256, self.size // 4))
        keys = np.sort(measure_all(self.probes, self.sample(size), self.crew))
        ratio = 0.3 if self.rows.metric <= kernels.Metric.COSINE else 0.55  # keys may be squared
        return bool(np.mean(keys[:, 0] <= ratio * keys[:, size * 3 // 4]) > 0.5)

    def work(self, tree: "kernels.Tree", k: int) -> dict[str, float]:
        search = search_nearest(tree, self.probes, k, self.crew)
        self.repeated_share = np.count_nonzero(search.values[:, 0] == 0) / PROBES
        return {name: total / PROBES for name, total in search.work.items()}

    def pilot_work(self, algorithm: str) -> dict[str, float]:
        leaf_size = default_leaf_size(algorithm, len(self.rows), self.rows.width) / self.thinning
        sample = self.sample(self.size)
        return self.work(build_tree(sample, algorithm, self.crew, leaf_size=int(leaf_size) + 1), 1)

    def scan_cost(self, points: float) -> float:
        return 400 + points * (0.4 + 0.075 * self.rows.width) * self.boxes_slowness

    def boxes_cost(self, tree: "kernels.Tree") -> float:
        return self.scan_cost(self.work(tree, 9)["scanned"])

    def hopeful_boxes_cost(self) -> float:
        building = self.rows_per_query * self.rows.width * 0.55 * math.log2(len(self.rows))
        return building + self.scan_cost(2 * self.pilot_work("kd_tree")["scanned"] * self.thinning)

    def screen_cost(self, algorithm: str) -> float:
        work, width = self.pilot_work(algorithm), self.rows.width
        self.screened_share = work["screened"] / self.size
        slowness = 1 if self.rows.metric <= kernels.Metric.COSINE else 2
        slowness *= 1 if isa in ("avx512vnni", "dotprod") else 2
        screening = work["screened"] * self.thinning * (0.075 + 0.0024 * slowness * width)
        checking = max(0, work["scanned"] - 2) * self.thinning * (20 + 0.12 * width)
        cost = SCREEN_NANOSECONDS + 3 * width + screening + checking
        if algorithm == "brute":  # its bound tightens only as it meets nearer rows by chance
            return cost + 300 * math.log2(len(self.rows) / 512) + self.rows_per_query * (50 + width)
        cost += screening * (1 - self.screened_share)  # the more is pruned, the emptier the tiles
        return (
            cost + work["leaves"] * (60 + 0.6 * width) + self.rows_per_query * (130 + 3.5 * width)
        )
