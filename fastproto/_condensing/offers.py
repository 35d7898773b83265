"""Offering many new prototypes at once, with each thread applying them to its own rows."""

from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from fastproto._kernels import kernels
from fastproto._parallel import WORTH_THREADS, run_each

BOXES, BALLS = kernels.Bounds.BOXES, kernels.Bounds.BALLS
PART_CELLS = 2**32  # the most that one part may scan, which takes well under half a second


class Offers:
    def __init__(self, state: "kernels.GrowthState", threads: int) -> None:
        self._state, self._tree, self._threads = state, state.reach.tree, threads
        count, bounds = len(self._tree), self._tree.bounds
        if bounds == BOXES:
            size = count // (2 * threads)  # their work is uneven
        else:  # a part's hits are listed, and balls pay for each part with a walk from the root
            rounds = -(-count // (threads * (2**16 if bounds == BALLS else 2**14)))
            size = -(-count // (threads * rounds))
        self._parts = sorted(self._tree.parts(size), key=lambda part: part[1] - part[2])
        self._largest = max(64, PART_CELLS // ((size + 1) * self._tree.width))
        # The first prototypes take so many rows that a screen would rule few out. The n-th
        # takes 1/n of them, each at the cost of measuring about this many in columns.
        self._unscreened = 9 + 750 // self._tree.width if self._tree.width <= 2048 else 0
        self._seconds_each = count * self._tree.width * 1e-11

    def batch_size(self, earlier: int) -> int:
        """As many again take about half the rows, so the hits stay linear."""
        return min(self._largest, max(earlier, self._unscreened, 1))

    def make(self, rows: NDArray[np.int32], earlier: int) -> None:
        """Add the rows to so many earlier prototypes."""
        screened = earlier >= self._unscreened
        state, parts = self._state, self._parts
        state.choose_all(rows)
        if self._tree.bounds == BALLS:
            state.reach.refit()
        began, seconds = perf_counter(), self._seconds_each * len(rows)
        if self._tree.bounds == BOXES and seconds < 2 * WORTH_THREADS:
            parts = [(0, 0, len(self._tree))]
        each = seconds / len(parts)
        run_each(lambda i: state.offer(rows, *parts[i], screened), len(parts), self._threads, each)
        self._seconds_each = (perf_counter() - began) / len(rows)
