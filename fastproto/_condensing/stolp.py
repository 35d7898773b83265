"""Zagoruiko's STOLP: keep adding the riskiest misclassified row."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastproto._condensing.growth import Growth, Problem
from fastproto._condensing.lazy_risks import LOW, LazyRisks
from fastproto._kernels import kernels
from fastproto._risk import risk_ratios

HEAD_START_ROWS = 4096  # fewer do not repay a second tree


class Denoised(NamedTuple):
    prototypes: NDArray[np.int64]
    noise: NDArray[np.int64]
    spared: NDArray[np.int64]  # the classes that were all noise, and so were left whole


def stolp(problem: Problem) -> NDArray[np.int64]:
    tree = problem.build_tree()
    # A screen costs the same however near the enemy, and a checkpoint holds every risk.
    if tree.coded or problem.checkpoint.journal:
        return grow_by_risk(problem, tree, risks_of(problem, tree))
    risks = LazyRisks(problem, tree)
    problem = head_start(problem, risks.values)
    growth = seeded(problem, tree, risks.values)
    while not growth.done:
        row = growth.next_misclassified()
        if risks.values[row] <= LOW:  # then so are all, and the queue may have them out of order
            if not risks.affords(growth.state.misclassified):
                problem = replace(problem, start=np.array(growth.prototypes))
                del growth
                return grow_by_risk(problem, tree, risks.complete())
            row = risks.riskiest(kernels.misclassified_rows(growth.state))
        growth.add(row)
    return growth.finish()


def head_start(problem: Problem, risks: NDArray[np.float64]) -> Problem:
    """Start from the prototypes that the high risks need, which STOLP adds before any other.

    They are found among those few rows alone, and then offered to the rest all at once.
    """
    hot = risks > LOW
    if problem.tolerance or len(hot) < HEAD_START_ROWS or 3 * hot.sum() > len(hot):
        return problem
    highest = np.zeros(problem.codes.max() + 1)
    np.maximum.at(highest, problem.codes, risks)
    hot |= risks == highest[problem.codes]  # the seeds
    hot[problem.start] = True
    rows = np.flatnonzero(hot)
    some = replace(problem.among(rows), crew=problem.crew.quiet)
    growth = seeded(some, some.build_tree(), risks[rows])
    while not growth.done and risks[rows[row := growth.next_misclassified()]] > LOW:
        growth.add(row)
    return replace(problem, start=rows[growth.prototypes])


def stolp_without_noise(problem: Problem, max_risk: float) -> Denoised:
    """Set aside the rows whose risk exceeds `max_risk`, and go on with the same risks."""
    codes, risks = problem.codes, risks_of(problem, problem.build_tree())
    spared = np.bincount(codes, weights=risks <= max_risk) == 0
    noisy = (risks > max_risk) & ~spared[codes]
    clean = np.flatnonzero(~noisy)
    rest = problem.among(clean)
    prototypes = clean[grow_by_risk(rest, rest.build_tree(), risks[clean])]
    return Denoised(prototypes, np.flatnonzero(noisy), np.flatnonzero(spared))


def risks_of(problem: Problem, tree: "kernels.Tree") -> NDArray[np.float64]:
    return risk_ratios(problem.rows, problem.codes, tree, problem.crew, problem.checkpoint)


def seeded(problem: Problem, tree: "kernels.Tree", risks: NDArray[np.float64]) -> Growth:
    queue = riskiest_first(risks)
    growth = Growth(problem, tree, queue)
    resumed = problem.checkpoint.saved_prototypes().tolist()
    growth.add_all(resumed or [*problem.start.tolist(), *problem.seeds(queue).tolist()])
    return growth


def grow_by_risk(
    problem: Problem, tree: "kernels.Tree", risks: NDArray[np.float64]
) -> NDArray[np.int64]:
    growth = seeded(problem, tree, risks)
    with problem.checkpoint.keeping(growth.prototypes) as keeper:
        while not growth.done:
            growth.add(growth.next_misclassified())
            keeper.mark()
    return growth.finish()


def riskiest_first(risks: NDArray[np.float64]) -> NDArray[np.int64]:
    """The rows by falling risk, then by number."""
    if np.count_nonzero(risks) < len(risks) // 2:  # lazy risks are mostly zeros
        some = np.flatnonzero(risks)
        return np.concatenate([some[riskiest_first(risks[some])], np.flatnonzero(risks == 0)])
    # Sorting integers is several times faster than argsort. Each holds a risk's leading bits above
    # its row, so only the rows that share those bits can be left out of order.
    low = 2 ** len(risks).bit_length() - 1
    packed = ~risks.view(np.int64)
    packed &= ~low
    packed |= np.arange(len(risks))
    packed.sort()
    shared = np.zeros(len(risks) + 1, bool)
    shared[1:-1] = (packed[1:] ^ packed[:-1]) <= low
    doubtful = np.flatnonzero(shared[1:] | shared[:-1])
    packed &= low
    rows = packed[doubtful]
    packed[doubtful] = rows[np.argsort(-risks[rows], kind="stable")]
    return packed
