"""Hart's condensed nearest neighbour: sweep the rows, adding each misclassified one at once."""

import numpy as np
from numpy.typing import NDArray

from fastproto._condensing.growth import Growth, Problem


def hart(problem: Problem) -> NDArray[np.int64]:
    in_order = np.arange(len(problem.rows))
    growth = Growth(problem, problem.build_tree(), in_order)
    growth.add_all([*problem.start.tolist(), *problem.seeds(in_order).tolist()])
    row = 0
    while not growth.done:
        row = growth.next_misclassified(row)
        if row < 0:  # the next sweep
            row = growth.next_misclassified(0)
        growth.add(row)
    return growth.finish()
