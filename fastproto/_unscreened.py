"""Doing without the screen for a batch that would defeat it.

Each point that passes the screen is measured for one query alone, at several times the cost of a
scan whose loads many queries share. So where a large share passes, as when k is a tenth of the
rows, scanning them all is quicker.
"""

import numpy as np
from numpy.typing import NDArray

from fastproto._auto import SCREEN_NANOSECONDS
from fastproto._kernels import kernels
from fastproto._progress import Crew
from fastproto._tree import build_tree, spread

PROBES = 4
LARGE_K = 32  # from here, the screen is often defeated
MOST_CELLS = 2**24  # in the copy of the rows that a scan needs


def tree_for_batch(
    tree: "kernels.Tree",
    queries: "kernels.Rows | None",
    crew: Crew,
    goal: "kernels.Goal",
    k: int,
    limits: NDArray[np.float64] | None,
) -> "kernels.Tree":
    """The tree itself, or one of exact columns if a few of the queries show that to be cheaper."""
    rows, size, width = tree.rows, len(tree), tree.width
    if not tree.coded or rows is None or size * width > MOST_CELLS:
        return tree
    queries = queries or rows
    # Manhattan and Chebyshev codes share a step, which heavy tails make coarse.
    doubtful = k >= LARGE_K or rows.metric > kernels.Metric.COSINE
    if len(queries) < PROBES * (64 if doubtful else 256):  # too few to repay the probes
        return tree
    picks = spread(len(queries), 1, PROBES)
    limits = None if limits is None else limits[picks]
    probe = kernels.Search(tree, queries.take(picks), goal, k=k, limits=limits)
    probe.run(0, PROBES)
    # In nanoseconds a query, at rates fitted on AVX-512.
    checked, screened = (probe.work[name] / PROBES for name in ("scanned", "screened"))
    checking = (30 if k else 10) + width * (
        0.09 if rows.metric == kernels.Metric.EUCLIDEAN else 0.14
    )
    screening = SCREEN_NANOSECONDS + screened * (0.3 + 0.003 * width) + checked * checking
    if size * (0.9 + 0.048 * width) > screening:
        return tree
    return build_tree(rows, "brute", crew.quiet, codes=False)
