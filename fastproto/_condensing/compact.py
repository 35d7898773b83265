"""The smallest consistent subset that a short local search finds, starting from FCNN's.

The search (`_kernels/squeeze.pyx`) sees only near rows and rounded distances, so growth then
mends whatever it missed, and pruning takes out whatever that made needless.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastproto._auto import best_tree
from fastproto._condensing.fcnn import fcnn
from fastproto._condensing.growth import Problem
from fastproto._condensing.prune import prune_prototypes
from fastproto._contest import Canvass, Curve, Electorate, in_steps, neighbourly
from fastproto._kernels import kernels
from fastproto._owners import misclassified
from fastproto._search import search_nearest

RIGHT_OR_WRONG = Curve(np.array([0, 0, 1], np.int32), band=1, shift=0, ratio=1.0)
DEPTH = 3  # the prototypes that a voter knows, on each side
CANDIDATES = 24  # and the most candidates
NEAR = 8  # where few rows are kept, each prototype brings this many near foes as voters


def compact(problem: Problem) -> NDArray[np.int64]:
    """The rows that FCNN leaves wrong under a tolerance have no say."""
    grown = fcnn(problem)
    if not problem.tolerance:
        return _shrink(problem, grown)
    right = np.delete(np.arange(len(problem.rows)), _wrong_rows(problem, grown))
    rest = Problem(problem.rows.take(right), problem.codes[right], problem.crew)
    return right[_shrink(rest, np.searchsorted(right, grown))]


def _wrong_rows(problem: Problem, chosen: NDArray[np.int64]) -> NDArray[np.int64]:
    rows, codes, crew = problem.rows, problem.codes, problem.crew.quiet
    tree = best_tree(rows.take(chosen), crew, tags=codes[chosen])
    return misclassified(tree, codes[chosen], rows, codes, crew)


def _mended(problem: Problem, chosen: NDArray[np.int64]) -> NDArray[np.int64]:
    """With every row voting, few are wrong: adding them beats growing the whole state again."""
    for _ in range(4):
        wrong = _wrong_rows(problem, chosen)
        if not len(wrong):
            return chosen
        chosen = np.concatenate([chosen, wrong])
    return fcnn(replace(problem, start=chosen))


def _effort(rows: "kernels.Rows") -> tuple[int, int]:
    """Rounds, and links read for each voter in a round. Where growth is dear, more can be spent."""
    if rows.width <= 4:
        return 2, 60
    return (4, 200) if rows.width > 32 and len(rows) * rows.width > 2**21 else (3, 100)


def _shrink(problem: Problem, chosen: NDArray[np.int64]) -> NDArray[np.int64]:
    rows, codes, crew = problem.rows, problem.codes, problem.crew
    if len(chosen) == codes.max() + 1:
        return chosen
    rounds, work = _effort(rows)
    quiet, best = replace(problem, crew=crew.quiet), chosen
    tree, voting = None, np.ones(len(rows), bool)
    if 4 * NEAR * len(chosen) < len(rows):  # most rows are far from any boundary
        tree, rounds = quiet.build_tree(), rounds + 1
        voting = np.random.default_rng(0).random(len(rows)) < NEAR * len(chosen) / len(rows)
    for done in range(rounds):
        crew.report("compacting", done, rounds)
        if tree is not None:
            foes = search_nearest(tree, rows.take(chosen), NEAR, quiet.crew, tags=codes[chosen]).ids
            voting[foes[foes >= 0]] = voting[chosen] = True
        chosen = _squeeze(quiet, np.flatnonzero(voting), chosen, work)
        if tree is not None:
            chosen = fcnn(replace(quiet, start=chosen))
            best = min(chosen, best, key=len)
    if tree is None:
        best = min(_mended(quiet, chosen), best, key=len)
    crew.report("compacting", rounds, rounds)
    return prune_prototypes(problem, best, np.empty(0, np.int64))


def _squeeze(
    problem: Problem, voters: NDArray[np.int64], chosen: NDArray[np.int64], work: int
) -> NDArray[np.int64]:
    """Search for as long as it takes to read `work` links for each voter."""
    voters = neighbourly(problem.rows, voters, problem.crew)
    weights, kept = np.ones(len(voters), np.int32), np.isin(voters, chosen, kind="table")
    electorate = Electorate(problem.rows, problem.codes, voters, weights, False, problem.crew)
    canvass = Canvass(electorate, voters[kept], DEPTH)
    canvass.nominate(voters[~kept], CANDIDATES, RIGHT_OR_WRONG)
    fewest = np.ones(problem.codes.max() + 1, np.int64)
    squeeze = kernels.Squeeze(canvass.contest(RIGHT_OR_WRONG, fewest))
    in_steps(lambda _, stop: squeeze.run(stop * work), len(voters))
    return canvass.members[squeeze.best()]
