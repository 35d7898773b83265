"""Class means that no order or partition of the rows can change."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fastproto._distances import measure_all
from fastproto._kernels import kernels
from fastproto._parallel import run_ranges
from fastproto._progress import Crew


@dataclass(frozen=True)
class ExactSums:
    """The column sums of `count` rows, held exactly as a few rows of terms. They add with +."""

    terms: NDArray[np.float64]
    count: int

    @classmethod
    def of(cls, rows: "kernels.Rows", crew: Crew) -> "ExactSums":
        task = partial(kernels.exact_terms, rows)
        parts = run_ranges(
            task, len(rows), crew.threads, seconds_each=rows.width * 3e-10, grain=512
        )
        return cls(_fewer(parts), len(rows))

    def __add__(self, other: "ExactSums") -> "ExactSums":
        return ExactSums(_fewer([self.terms, other.terms]), self.count + other.count)

    def mean(self) -> NDArray[np.float64]:
        return np.array([math.fsum(column) for column in self.terms.T.tolist()]) / self.count


def nearest_to_mean(
    rows: "kernels.Rows", mean: NDArray[np.float64], crew: Crew
) -> tuple[int, float]:
    """The first of the nearest rows, and its key."""
    (keys,) = measure_all(kernels.Rows(mean[None], rows.metric), rows, crew)
    return int(keys.argmin()), float(keys.min())


def _fewer(parts: list[NDArray[np.float64]]) -> NDArray[np.float64]:
    terms = np.concatenate(parts)
    return kernels.exact_terms(kernels.Rows(terms, kernels.Metric.EUCLIDEAN), 0, len(terms))
