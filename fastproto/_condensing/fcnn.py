"""Angiulli's FCNN: each round, every prototype adds the nearest row that it misclassifies."""

import numpy as np
from numpy.typing import NDArray

from fastproto._condensing.growth import Growth, Problem
from fastproto._kernels import kernels
from fastproto._labels import members_of_classes
from fastproto._means import ExactSums, nearest_to_mean


def fcnn(problem: Problem) -> NDArray[np.int64]:
    growth = Growth(problem, problem.build_tree())
    resumed = problem.checkpoint.saved_prototypes().tolist()
    growth.add_all(resumed or [*problem.start.tolist(), *sorted(_central_rows(problem))])
    with problem.checkpoint.keeping(growth.prototypes) as keeper:
        while not growth.done:
            growth.add_all(kernels.nominees(growth.state, len(growth.prototypes)).tolist())
            keeper.mark()
    return growth.finish()


def _central_rows(problem: Problem) -> list[int]:
    """The row nearest its class's mean, for each unseeded class."""
    seeds, crew = [], problem.crew.quiet
    for members, unseeded in zip(
        members_of_classes(problem.codes), problem.unseeded(), strict=True
    ):
        if unseeded:
            rows = problem.rows.take(members)
            member, _ = nearest_to_mean(rows, ExactSums.of(rows, crew).mean(), crew)
            seeds.append(int(members[member]))
    return seeds
