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
from fastproto._search import CACHED_CELLS, search_nearest
from fastproto._tree import CLUMP_ROWS, build_tree, default_leaf_size, spread

THINNING = 16
PROBES = 16
ALWAYS_BOXES = 6  # up to this width, boxes win whatever the data
LIKELY_BOXES = 10  # and up to this, often enough to be built first
TINY_CELLS = 2**13  # no choice can repay probing so little
QUICK_CELLS, QUICK_WIDTH = 2**17, 64  # a k-d tree this small is quicker to build than to predict
WIDEST_COPY = 32  # past this width, only an Index may copy the rows into a k-d tree
SCREEN_NANOSECONDS = 900  # what any screened query costs
FEW_FOR_ROUNDS = 2**15  # rounds screen so many rows too quickly to repay a pilot


def best_tree(
    rows: "kernels.Rows",
    crew: Crew,
    *,
    leaf_size: int | None = None,
    tags: NDArray[np.int32] | None = None,
    twins: bool = True,
    may_copy: bool = False,
    in_rounds: bool = False,
) -> "kernels.Tree":
    """`twins=False` is for reverse searches, and `in_rounds` for a few large batches of them."""

    def build(algorithm: str) -> "kernels.Tree":
        size = leaf_size
        if in_rounds and algorithm == "kd_tree":  # small leaves would only divide a round's swathes
            size = size or min(max(96, math.isqrt(len(rows)) // 5), 512)
        return build_tree(rows, algorithm, crew, leaf_size=size, tags=tags, twins=twins)

    if in_rounds and rows.width > LIKELY_BOXES and len(rows) <= FEW_FOR_ROUNDS:
        return build("brute")
    if rows.width <= ALWAYS_BOXES:
        return build("kd_tree")
    if len(rows) < 256 or len(rows) * rows.width <= TINY_CELLS:
        # Scanning a few rows whole costs less than coding the query.
        scanned = rows.width <= 32 or (rows.width <= 128 and len(rows) * rows.width <= 2**12)
        return build("kd_tree" if scanned else "brute")
    # Boxes prune less than the probes see when the target is an enemy, or a node's longest reach.
    trials = _Trials(rows, crew.quiet, 3 if not twins else 1 if tags is None else 2)
    return _choose(trials, build, may_copy or rows.width <= WIDEST_COPY)


def _choose(
    trials: "_Trials", build: Callable[[str], "kernels.Tree"], boxes_allowed: bool
) -> "kernels.Tree":
    count, width = len(trials.rows), trials.rows.width
    nearness = trials.nearness() if width > 24 else 0
    if nearness > 0.6:  # no tree can prune
        return build("brute")
    boxes, boxes_cost = None, math.inf
    is_quick = boxes_allowed and width <= QUICK_WIDTH and count * width <= QUICK_CELLS
    if width <= LIKELY_BOXES or is_quick:
        boxes = build("kd_tree")
        boxes_cost = trials.boxes_cost(boxes)
        if boxes_cost < 1.3 * SCREEN_NANOSECONDS:
            return boxes
    costs = {"brute": trials.brute_cost()}
    if min(costs["brute"], boxes_cost) > 4 * SCREEN_NANOSECONDS:
        costs["ball_tree"] = trials.balls_cost()
    screened = min(costs, key=costs.__getitem__)
    # On wide data even the pilot is dear, and boxes win only where nearly everything is pruned.
    # A nearness of 0 shows only repeats, which brute force screens once.
    prunable = trials.screened_share < 0.22 or (width <= 128 and 0 < nearness < 0.3)
    boxes_allowed &= width <= WIDEST_COPY or prunable
    if boxes is None and boxes_allowed and trials.boxes_may_beat(costs[screened]):
        boxes = build("kd_tree")
        boxes_cost = trials.boxes_cost(boxes)
    if boxes is not None and boxes_cost <= 1.1 * costs[screened]:  # a near tie: keep what is built
        return boxes
    del boxes  # before its replacement takes memory
    return build(screened)


class _Trials:
    """Costs in nanoseconds of a query and its share of the build, at rates fitted on AVX-512."""

    def __init__(self, rows: "kernels.Rows", crew: Crew, boxes_slowness: float) -> None:
        self.rows, self.crew, self.boxes_slowness = rows, crew, boxes_slowness
        self.size = min(max(len(rows) // THINNING, 128), 2**16, max(2**24 // rows.width, 128))
        self.probes = rows.take(spread(len(rows), 0, PROBES))
        self.screened_share = 1.0  # of the rows, in the balls' pilot
        self.repeated_share = 0.0  # of the probes, that have an equal row in the latest pilot
        self.thinning = len(rows) / self.size
        # The number of queries is not known yet. This guess shares the build among them.
        self.rows_per_query = len(rows) / max(1000, min(len(rows) / 3, 32 * len(rows) ** 0.5))

    def sample(self, size: int) -> "kernels.Rows":
        return self.rows.take(spread(len(self.rows), PROBES, size))

    def nearness(self) -> float:
        """The median probe's distance to its nearest sampled row, over that to a far one."""
        size = min(self.size, max(256, self.size // 4))
        keys = np.sort(measure_all(self.probes, self.sample(size), self.crew))
        with np.errstate(under="ignore"):
            ratio = np.sort(keys[:, 0] / np.maximum(keys[:, size * 3 // 4], 1e-300))[PROBES // 2]
        return float(ratio**0.5 if self.rows.metric <= kernels.Metric.COSINE else ratio)

    def work(self, tree: "kernels.Tree", k: int) -> dict[str, float]:
        search = search_nearest(tree, self.probes, k, self.crew)
        self.repeated_share = np.count_nonzero(search.values[:, 0] == 0) / PROBES
        return {name: total / PROBES for name, total in search.work.items()}

    def pilot_work(self, algorithm: str) -> dict[str, float]:
        leaf_size = default_leaf_size(algorithm, len(self.rows), self.rows.width) / self.thinning
        pilot = build_tree(
            self.sample(self.size),
            algorithm,
            self.crew,
            leaf_size=int(leaf_size) + 1,
            clump_rows=int(CLUMP_ROWS / self.thinning),
        )
        return self.work(pilot, 1)

    def scan_cost(self, points: float, leaves: float) -> float:
        width = self.rows.width
        fetching = 60 if len(self.rows) * width > CACHED_CELLS // 2 else 0
        scanning = points * (0.1 + 0.06 * width) + leaves * (0.9 * width + fetching)
        return 260 + 3 * width + scanning * self.boxes_slowness

    def boxes_cost(self, tree: "kernels.Tree") -> float:
        work = self.work(tree, 9)
        return self.scan_cost(work["scanned"], work["leaves"])

    def boxes_may_beat(self, cost: float) -> bool:
        cost -= self.rows_per_query * self.rows.width * 0.4 * math.log2(len(self.rows) / 16)
        if cost <= self.scan_cost(0, 0):
            return False
        if self.repeated_share > 0.3:  # a pilot thins out repeats, among which boxes prune well
            return True
        return self.scan_cost(1.8 * self.pilot_work("kd_tree")["scanned"] * self.thinning, 0) < cost

    def screen_cost(self, work: dict[str, float], scale: float, emptiness: float = 0) -> float:
        """`scale` takes the pilot's rows to the tree's. `emptiness` is of the tiles."""
        width = self.rows.width
        slowness = 1 if self.rows.metric <= kernels.Metric.COSINE else 2
        slowness *= 1 if isa in ("avx512vnni", "dotprod") else 2
        screening = work["screened"] * (0.064 + 0.0015 * slowness * width) * (1 + emptiness)
        checking = max(0, work["scanned"] - 2) * (20 + 0.15 * width)
        return SCREEN_NANOSECONDS + 3 * width + scale * (screening + checking)

    def brute_cost(self) -> float:
        work, scale = self.pilot_work("brute"), self.thinning
        # Repeats are screened once, and the pilot holds the probes' share of the distinct rows.
        if self.repeated_share * scale > 2:
            scale = 1 / self.repeated_share
        # Its bound tightens only as it meets nearer rows by chance.
        tightening = 190 * math.log2(max(1, self.size * scale / 512))
        building = self.rows_per_query * (25 + 1.1 * self.rows.width)
        return self.screen_cost(work, scale) + tightening + building

    def balls_cost(self) -> float:
        work, width = self.pilot_work("ball_tree"), self.rows.width
        self.screened_share = work["screened"] / self.size
        screening = self.screen_cost(work, self.thinning, (1 - self.screened_share) / 2)
        building = self.rows_per_query * (72 + 1.6 * width)
        cost = screening + work["leaves"] * (57 + 0.67 * width) + building
        return cost * self.boxes_slowness**0.25  # what slows boxes slows balls a little
