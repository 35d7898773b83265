"""Angiulli's FCNN: each round, every prototype adds the nearest row that it misclassifies."""

from functools import partial
from math import isqrt

import numpy as np
from numpy.typing import NDArray

from fastproto._auto import LIKELY_BOXES
from fastproto._condensing.growth import Growth, Problem
from fastproto._kernels import kernels
from fastproto._means import Classes
from fastproto._parallel import run_ranges
from fastproto._tree import build_tree

FEW_ROWS = 2**15  # a screen of these is so quick that trying other trees would not pay
WRONG_PER_THREAD = 2**17  # misclassified rows that repay a thread


def fcnn(problem: Problem) -> NDArray[np.int64]:
    resumed = problem.checkpoint.saved_prototypes().tolist()
    seeds = resumed or [*problem.start.tolist(), *sorted(_central_rows(problem))]
    growth = Growth(problem, _tree_for(problem))
    growth.add_all(seeds)
    with problem.checkpoint.keeping(growth.prototypes) as keeper:
        while not growth.done:
            growth.add_all(_nominees(growth).tolist())
            keeper.mark()
    return growth.finish()


def _tree_for(problem: Problem) -> "kernels.Tree":
    rows = problem.rows
    if rows.width > LIKELY_BOXES and len(rows) <= FEW_ROWS:
        return build_tree(rows, "brute", problem.crew, tags=problem.codes, twins=False)
    # A round takes rows in broad swathes, which small leaves would only divide.
    return problem.build_tree(min(max(96, isqrt(len(rows)) // 5), 512))


def _nominees(growth: Growth) -> NDArray[np.int64]:
    count, wrong = len(growth.problem.rows), growth.state.misclassified
    pieces = min(growth.crew.threads, 1 + wrong // WRONG_PER_THREAD)
    grain = -(-count // (pieces * kernels.BLOCK_PLACES)) * kernels.BLOCK_PLACES
    task = partial(kernels.nominees, growth.state, len(growth.prototypes))
    found = run_ranges(task, count, pieces, seconds_each=2e-9, grain=grain)
    if len(found) == 1:
        return np.sort(found[0][0])
    rows, keys, claims = map(np.concatenate, zip(*found, strict=True))
    return np.sort(rows[kernels.nearest_of_each(rows, keys, claims)])


def _central_rows(problem: Problem) -> list[int]:
    """The row nearest its class's mean, for each unseeded class."""
    classes = Classes(problem.rows, problem.codes, problem.unseeded(), problem.crew)
    means = {code: sums.mean() for code, sums in classes.sums().items()}
    return [row for _, row in classes.central_rows(means).values()]
