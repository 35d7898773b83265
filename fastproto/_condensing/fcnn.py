"""Angiulli's FCNN: each round, every prototype adds the nearest row that it misclassifies."""

import numpy as np
from numpy.typing import NDArray

from fastproto._condensing.growth import Growth, Problem
from fastproto._condensing.means import ExactSums
from fastproto._distances import measure_all
from fastproto._kernels import kernels
from fastproto._labels import members_of_classes


def fcnn(problem: Problem) -> NDArray[np.int64]:
    growth = Growth(problem, problem.build_tree())
    growth.add_all([*problem.start.tolist(), *sorted(_central_rows(problem))])
    while not growth.done:
        rows, keys, prototypes = growth.state.wrong_rows()
        growth.add_all(np.sort(rows[kernels.nearest_of_each(rows, keys, prototypes)]).tolist())
    return growth.finish()


def _central_rows(problem: Problem) -> list[int]:
    """The row nearest its class's mean, for each unseeded class."""
    seeds, crew = [], problem.crew.quiet
    for members, unseeded in zip(
        members_of_classes(problem.codes), problem.unseeded(), strict=True
    ):
        if unseeded:
            rows = problem.rows.take(members)
            mean = kernels.Rows(ExactSums.of(rows, crew).mean()[None], rows.metric)
            seeds.append(int(members[measure_all(mean, rows, crew).argmin()]))
    return seeds
