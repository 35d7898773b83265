"""Each row's nearest rows in the part that judges it, for pass after pass of multiedit."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from fastproto._auto import best_tree
from fastproto._kernels import kernels
from fastproto._parallel import run_ranges
from fastproto._progress import Crew
from fastproto._voting import nearest_in_blocks, own_nearest

FRESH_SHARE = 0.99  # of a tree's rows that must survive for it to be used again


class Judges:
    """Multiedit can take thousands of passes, so each row keeps a list of its nearest rows.

    A third of them are its judges. It searches again only when the list has too few.
    Its *guards* are the first few, as far as they are all allies. For most rows, enough of the
    guards are judges to win the vote, and that is quick to see.
    """

    def __init__(self, rows: "kernels.Rows", codes: NDArray[np.int32], k: int, crew: Crew) -> None:
        self.rows, self.k, self.crew = rows, k, crew
        # By chance alone, a list this long falls short about once in 100,000 times.
        self.lists = np.empty((len(rows), min(4 * k + 24, len(rows))), np.int32)
        self.majority = k // 2 + 1
        self.guards = np.empty((len(rows), min(4 + 4 * self.majority, len(rows))), np.int32)
        self.indexed, self.tree = np.arange(len(rows)), best_tree(rows, crew)
        for part, ids in own_nearest(self.tree, self.lists.shape[1], crew, "finding neighbours"):
            self.lists[part], first = ids, ids[:, : self.guards.shape[1]]
            allied = np.logical_and.accumulate(codes[first] == codes[part, None], axis=1)
            # As padding, here and below: a row never judges itself.
            self.guards[part] = np.where(allied, first, part[:, None])

    def unsure(self, survivors: NDArray[np.int64], hands: NDArray[np.uint8]) -> NDArray[np.int64]:
        """The survivors that might lose their votes, in any order."""
        task = partial(kernels.list_unsure, self.guards, survivors, hands, self.majority)
        each, threads = self.guards.shape[1] * 3e-10, self.crew.threads
        parts = run_ranges(task, len(survivors), threads, seconds_each=each, grain=2**14)
        return np.concatenate(parts)

    def of(
        self, rows: NDArray[np.int64], survivors: NDArray[np.int64], hands: NDArray[np.uint8]
    ) -> NDArray[np.int64]:
        """These survivors' k judges. Every part has at least k rows."""
        judges, listed = self._pick(self.lists, rows, rows, hands), self.lists.shape[1]
        width, crew = listed, self.crew.quiet
        while len(short := np.flatnonzero(judges[:, -1] < 0)):
            if len(survivors) < FRESH_SHARE * len(self.indexed):
                self.indexed, self.tree = survivors, best_tree(self.rows.take(survivors), crew)
            width, stale = min(4 * width, len(self.indexed)), rows[short]
            for part, _, ids in nearest_in_blocks(
                self.tree, self.rows.take(stale), width, crew, ""
            ):
                found, judged = self.indexed[ids].astype(np.int32), stale[part]
                judges[short[part]] = self._pick(found, np.arange(len(found)), judged, hands)
                living_first = np.argsort(hands[found] == 3, kind="stable")[:, :listed]
                self.lists[judged] = judged[:, None]
                self.lists[judged, :width] = np.take_along_axis(found, living_first, 1)
        return judges

    def _pick(
        self,
        lists: NDArray[np.int32],
        lines: NDArray[np.int64],
        judged: NDArray[np.int64],
        hands: NDArray[np.uint8],
    ) -> NDArray[np.int64]:
        picks = np.empty((len(judged), self.k), np.int64)
        task = partial(kernels.pick_judges, lists, lines, judged, hands, picks)
        run_ranges(task, len(judged), self.crew.threads, seconds_each=self.k * 1e-8, grain=2**12)
        return picks
