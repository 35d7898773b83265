"""Setting up a contest (see `_kernels/contest.pyx`): linking voters to the members near them.

A voter that loses all its linked allies counts as wrong, and it assumes a foe where its links to
foes end. So a gain in the contest is a true gain, though the contest measures no distances.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastproto._auto import best_tree
from fastproto._kernels import kernels
from fastproto._labels import members_of_classes
from fastproto._parallel import run_ranges
from fastproto._progress import Crew
from fastproto._search import search_nearest

ALLY, FOE = 0, 1
PIECE = 2**19  # the most hits that one search returns, which bounds its memory and its time
SORTED_AT_ONCE = 2**20  # voters, as Ctrl-C waits for NumPy


class Curve(NamedTuple):
    """A voter's score, by the level of its nearest foe less that of its nearest ally."""

    scores: NDArray[np.int32]
    band: int  # the score is flat beyond this margin, either way
    shift: int
    ratio: float  # the band, as a ratio of keys


@dataclass(frozen=True)
class Electorate:
    """The `voters` judge prototypes. They and all members are numbers of the `rows`."""

    rows: "kernels.Rows"
    codes: NDArray[np.int32]
    voters: NDArray[np.int64]
    weights: NDArray[np.int32]
    leave_out: bool  # whether a voter ignores itself as a prototype
    crew: Crew

    @cached_property
    def classes(self) -> list[NDArray[np.int64]]:
        """Each class's places among the voters."""
        return members_of_classes(self.codes[self.voters])


class Canvass:
    """The links from each voter to its `depth` nearest prototypes on each side, and then more."""

    def __init__(self, electorate: Electorate, prototypes: NDArray[np.int64], depth: int) -> None:
        self.electorate, self.size = electorate, len(prototypes)
        self.members = np.empty(0, np.int64)
        self._pieces: list[tuple[int, NDArray[np.int32]]] = []
        count = len(electorate.voters)
        # Keys, by side and voter. `last` is infinite where there are fewer than `depth`.
        self.first, self.last = np.full((2, 2, count), np.inf)
        self._link(prototypes, depth, None)

    def margins(self) -> NDArray[np.int32]:
        levels = kernels.levels_of(self.first)
        return levels[FOE] - levels[ALLY]

    def nominate(self, candidates: NDArray[np.int64], most: int, curve: Curve) -> None:
        """Link each voter to the `most` nearest candidates a side that could change its score."""
        with np.errstate(over="ignore"):
            limits = np.minimum(self.last, self.last[::-1] * curve.ratio)
            # A voter that any of its allies would leave safe has no use for more.
            limits[ALLY, self.last[ALLY] * curve.ratio < self.first[FOE]] = 0
        self._link(candidates, most, limits)

    def contest(
        self, curve: Curve, fewest: NDArray[np.int64], pinned: int = 0
    ) -> "kernels.Contest":
        """Uses up the links. The first `pinned` members stay, besides each class's `fewest`."""
        electorate, levels = self.electorate, kernels.levels_of(self.last)
        horizons = np.minimum(levels[FOE], levels[ALLY] + curve.band)
        labels = electorate.codes[self.members]
        labels[:pinned], fewest = len(fewest), np.append(fewest, pinned)  # a class of their own
        contest = kernels.Contest(horizons, electorate.weights, labels, self.size, fewest)
        for piece in self._pieces:
            contest.count(*piece)
        while self._pieces:
            contest.link(*self._pieces.pop())
        contest.use_curve(curve.scores, curve.band, curve.shift)
        in_steps(contest.seat, len(horizons))
        return contest

    def _link(self, new: NDArray[np.int64], k: int, limits: NDArray[np.float64] | None) -> None:
        if not len(new):
            return
        electorate, crew = self.electorate, self.electorate.crew
        rows, codes, voters = electorate.rows, electorate.codes, electorate.voters
        numbers = len(self.members) + np.arange(len(new))
        self.members = np.concatenate([self.members, new])
        selves = np.full(len(rows), -1)
        if electorate.leave_out:
            selves[new] = numbers
        selves = selves[voters]

        def search(side: int, places: NDArray[np.int64], members: NDArray[np.int64]) -> None:
            among, most = self.members[members], min(k, len(members))
            tree = best_tree(rows.take(among), crew, tags=codes[among] if side == FOE else None)
            for start in range(0, len(places), PIECE // most):
                part = places[start : start + PIECE // most]
                found = search_nearest(
                    tree,
                    rows.take(voters[part]),
                    most,
                    crew,
                    limits=None if limits is None else limits[side, part],
                    tags=codes[voters[part]] if side == FOE else None,
                )
                keys = found.values
                self._pieces.append(
                    (side, kernels.links_of(keys, found.ids, part, members, selves))
                )
                if limits is None:
                    is_self = members[found.ids[:, 0]] == selves[part]
                    runner_up = keys[:, 1] if most > 1 else np.inf
                    self.first[side, part] = np.where(is_self, runner_up, keys[:, 0])
                    self.last[side, part] = keys[:, -1] if most == k else np.inf

        search(FOE, np.arange(len(voters)), numbers)
        for places, members in zip(
            electorate.classes, members_of_classes(codes[new]), strict=False
        ):
            if len(places) and len(members):
                search(ALLY, places, numbers[members])


def neighbourly(rows: "kernels.Rows", voters: NDArray[np.int64], crew: Crew) -> NDArray[np.int64]:
    """The voters grouped by their nearest landmark, so that a member's lie together in cache.

    A tree's own order would do, but it differs between builds.
    """
    if len(voters) < 2**15:
        return voters
    picks = np.random.default_rng(0).choice(voters, min(len(voters) // 256, 4096))
    found = search_nearest(best_tree(rows.take(picks), crew), rows.take(voters), 1, crew)
    groups: list[list[NDArray[np.int64]]] = [[] for _ in picks]
    for start in range(0, len(voters), SORTED_AT_ONCE):
        landmarks = found.ids[start : start + SORTED_AT_ONCE, 0].astype(np.int32)
        for group, places in zip(groups, members_of_classes(landmarks), strict=False):
            group.append(voters[start + places])
    return np.concatenate([part for group in groups for part in group])


def in_steps(task: Callable[[int, int], object], count: int) -> None:
    """Run a serial kernel in order, pausing for Ctrl-C."""
    run_ranges(task, count, 1, seconds_each=1e-7, grain=16)
