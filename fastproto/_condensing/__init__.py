"""Condensing: a subset on which 1-NN classifies every row correctly. One file a method."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastproto._condensing.fcnn import fcnn
from fastproto._condensing.growth import Problem
from fastproto._condensing.hart import hart
from fastproto._condensing.stolp import stolp, stolp_without_noise
from fastproto._labels import encode_labels
from fastproto._progress import Progress
from fastproto._selection import Selection, metric_for
from fastproto._standing import Standing
from fastproto._validation import (
    check_choice,
    check_crew,
    check_indices,
    check_number,
    check_rows,
)

METHODS: dict[str, Callable[[Problem], NDArray[np.int64]]] = {
    "stolp": stolp,
    "hart": hart,
    "fcnn": fcnn,
}


def condense(
    X: ArrayLike,
    y: ArrayLike,
    *,
    method: str = "stolp",
    start: Selection | ArrayLike | None = None,
    max_risk: float | None = None,
    tolerance: float = 0.0,
    metric: str | None = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Selection:
    """Choose prototypes so that each row is strictly nearest to one of its own class.

    `start` gives prototypes to begin from. `max_risk` (STOLP) first sets aside riskier rows as
    noise. `tolerance` stops once at most that fraction of the rows is misclassified.

    >>> condense([[0], [1], [2], [8], [9]], ["a", "a", "a", "b", "b"]).indices
    array([2, 3])
    """
    check_choice("method", method, METHODS)
    tolerance = check_number("tolerance", tolerance, 0, 1)
    if max_risk is not None:
        max_risk = check_number("max_risk", max_risk, 0)
        if method != "stolp":
            raise ValueError(f"max_risk is an option of method='stolp', not of {method!r}")
    metric = metric_for(start, metric)
    crew = check_crew(n_jobs, progress)
    rows = check_rows(X, metric, crew)
    labels = encode_labels(y, len(rows))
    if start is not None:  # it may come from before the new rows arrived
        start = start.indices if isinstance(start, Selection) else start
        start = check_indices(start, len(rows), "start")

    standing = Standing.find(rows, labels, crew)
    problem = Problem(standing.rows, standing.codes, crew, tolerance=tolerance)
    if start is not None:
        problem = replace(problem, start=standing.places_of(start))
    if max_risk is None:
        return standing.selection(method, metric, METHODS[method](problem))
    kept, noise, spared = stolp_without_noise(problem, max_risk)
    return standing.selection(method, metric, kept, noise, standing.names_of(spared))
