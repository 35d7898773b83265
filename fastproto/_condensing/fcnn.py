"""Angiulli's FCNN: each round, every prototype adds the nearest row that it misclassifies."""

from math import isqrt

import numpy as np
from numpy.typing import NDArray

from fastproto._condensing.growth import Growth, Problem
from fastproto._kernels import kernels
from fastproto._means import Classes


def fcnn(problem: Problem) -> NDArray[np.int64]:
    # A round takes rows in broad swathes, which small leaves would only divide.
    growth = Growth(problem, problem.build_tree(min(max(96, isqrt(len(problem.rows)) // 5), 512)))
    resumed = problem.checkpoint.saved_prototypes().tolist()
    growth.add_all(resumed or [*problem.start.tolist(), *sorted(_central_rows(problem))])
    with problem.checkpoint.keeping(growth.prototypes) as keeper:
        while not growth.done:
            growth.add_all(kernels.nominees(growth.state, len(growth.prototypes)).tolist())
            keeper.mark()
    return growth.finish()


def _central_rows(problem: Problem) -> list[int]:
    """The row nearest its class's mean, for each unseeded class."""
    classes = Classes(problem.rows, problem.codes, problem.unseeded(), problem.crew)
    means = {code: sums.mean() for code, sums in classes.sums().items()}
    return [row for _, row in classes.central_rows(means).values()]
