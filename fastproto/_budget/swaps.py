"""Choosing prototypes by rounds of swaps from a random start, and putting them in order."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from fastproto._budget.curve import curve_for
from fastproto._budget.polls import Polls
from fastproto._contest import Canvass, in_steps
from fastproto._labels import members_of_classes
from fastproto._progress import Crew
from fastproto._shuffle import shuffled

DEPTH = 3  # the prototypes that a voter knows on each side; with 2, accuracy fell half a point
PASSES = 2  # over a round's candidates; more, or annealing, gained nothing on held-out rows


def choose(
    polls: Polls, queue: NDArray[np.int64], size: int, fewest: NDArray[np.int64], crew: Crew
) -> NDArray[np.int64]:
    """`size` of the rows in the shuffled queue. Each round, the next ones are the candidates."""
    optional = np.ones(len(queue), bool)
    for places, least in zip(members_of_classes(polls.codes[queue]), fewest, strict=True):
        optional[places[:least]] = False
    chosen = queue[np.argsort(optional, kind="stable")[:size]]
    if size == len(queue):
        return chosen

    voters, pool, rounds = _effort(len(polls.rows), len(queue), size)
    for done in range(rounds):
        crew.report("selecting", done, rounds)
        canvass = Canvass(polls.draw(voters), chosen, DEPTH)
        places = _next_candidates(queue, canvass, pool)
        curve = curve_for(canvass)
        canvass.nominate(queue[places], max(16, 5 * len(places) // size), curve)
        queue = np.roll(queue, -1 - places.max(initial=0))
        contest = canvass.contest(curve, fewest)
        for _ in range(PASSES):
            in_steps(contest.improve, contest.member_count)
        chosen = canvass.members[contest.chosen()]
    crew.report("selecting", rounds, rounds)
    return chosen


def _effort(rows: int, eligible: int, size: int) -> tuple[int, int, int]:
    """A round's voters and candidates, and the number of rounds.

    A voter has a few links for each candidate per prototype, so that ratio is held down. Five
    rounds try every row once if they can; more are run only while they are cheap.
    """
    voters = min(rows, max(2**13, min(256 * size, 2**16), 12 * size))
    pool = min(size * max(8, 2**17 // voters), max(eligible // 5, 1024))
    cheap = min(2**19 // voters, 24, 64 * eligible // rows)  # drawing voters passes over all rows
    return voters, pool, max(5, min(eligible // pool, cheap))


def _next_candidates(queue: NDArray[np.int64], canvass: Canvass, pool: int) -> NDArray[np.int64]:
    """Places in the queue. Voters are preferred, since a sample of them favours boundaries."""
    free = np.isin(queue, canvass.members, invert=True, kind="table")
    voting = free & np.isin(queue, canvass.electorate.voters, kind="table")
    return np.flatnonzero(voting if np.count_nonzero(voting) >= pool else free)[:pool]


def most_useful_first(
    polls: Polls, chosen: NDArray[np.int64], fewest: NDArray[np.int64], crew: Crew
) -> NDArray[np.int64]:
    """The best one of each class, then the rest in the reverse of the order they would go in.

    Those first ones are chosen outright: the last to survive shedding were up to 12 points worse.
    """
    ones = np.ones_like(fewest)
    core = choose(polls, shuffled(chosen, polls.rng), len(fewest), ones, crew.quiet)
    rest, shed = chosen[~np.isin(chosen, core)], []
    total = len(rest)
    for floor in (fewest - 1, ones - 1):
        while (spare := len(rest) - floor.sum()) > 0:
            crew.report("ordering", total - len(rest), total)
            members = np.concatenate([core, rest])
            canvass = Canvass(polls.draw(max(2**14, 8 * len(members))), members, DEPTH + 1)
            contest = canvass.contest(curve_for(canvass), floor, pinned=len(core))
            out = np.empty(min(len(members) // 2, spare), np.int64)
            in_steps(partial(contest.shed, out), len(out))
            shed.append(members[out])
            rest = members[contest.chosen()[len(core) :]]
            if not len(rest):
                crew.report("ordering", total, total)
    classes = polls.codes[core]
    core = core[np.lexsort((classes, -polls.class_totals[classes]))]
    return np.concatenate([core, *(part[::-1] for part in reversed(shed))])
