"""Gates's pruning: remove prototypes while no further row becomes misclassified."""

from functools import partial
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray

from fastproto._auto import best_tree
from fastproto._condensing.growth import Problem
from fastproto._kernels import kernels
from fastproto._parallel import run_ranges
from fastproto._shuffle import shuffled
from fastproto._voting import nearest_in_blocks


def prune_prototypes(
    problem: Problem, prototypes: NDArray[np.int64], noise: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Those that remain, in their order, once no single one can go. Noise has no say."""
    rows, codes, crew = problem.rows, problem.codes, problem.crew
    tags = np.arange(len(prototypes), dtype=np.int32)
    tree = best_tree(rows.take(prototypes), crew.quiet, tags=tags)
    if len(noise):
        clean = np.delete(np.arange(len(rows)), noise)
        rows, codes = rows.take(clean), codes[clean]
    pruning = kernels.Pruning(tree, problem.codes[prototypes], rows, codes)
    for part, keys, ids in nearest_in_blocks(tree, rows, kernels.LISTED_HEIRS, crew, "assigning"):
        run_ranges(partial(pruning.enrol, part.start, keys, ids), len(ids), 1, seconds_each=2e-8)
    living = np.ones(len(prototypes), bool)
    # The order hardly changes the size. In a sorted one, the same rows could move at every step.
    order = shuffled(np.arange(len(prototypes)), np.random.default_rng(0))
    for number in count(1):
        order = order[living[order]]
        sweep, report = partial(pruning.sweep, order), crew.reporter(f"pruning, pass {number}")
        gone = list(chain(*run_ranges(sweep, len(order), 1, seconds_each=1e-7, report=report)))
        if not gone:
            break
        living[gone] = False
    return prototypes[living]
