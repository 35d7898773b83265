"""Class means that no order or partition of the rows can change, and the rows nearest them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fastproto._kernels import kernels
from fastproto._labels import rows_by_class
from fastproto._parallel import run_ranges
from fastproto._progress import Crew

Result = TypeVar("Result")
PIECE_CELLS = 2**18


@dataclass(frozen=True)
class ExactSums:
    """The column sums of `count` rows, held exactly as a few rows of terms. They add with +."""

    terms: NDArray[np.float64]
    count: int

    def __add__(self, other: "ExactSums") -> "ExactSums":
        terms = kernels.Rows(np.concatenate([self.terms, other.terms]), kernels.Metric.EUCLIDEAN)
        return ExactSums(kernels.exact_terms(terms, 0, len(terms)), self.count + other.count)

    def mean(self) -> NDArray[np.float64]:
        return np.array([math.fsum(column) for column in self.terms.T.tolist()]) / self.count


class Classes:
    """The rows of the wanted classes, in pieces of one class each that threads can share."""

    def __init__(
        self, rows: "kernels.Rows", codes: NDArray[np.int32], wanted: NDArray[np.bool_], crew: Crew
    ) -> None:
        self._order, ends = rows_by_class(codes)
        self._rows, self._threads = rows.take(self._order), crew.threads
        size = 1 + PIECE_CELLS // (rows.width + 16)
        self._pieces = [
            (code, first, min(first + size, stop))
            for code, (start, stop) in enumerate(pairwise([0, *ends.tolist()]))
            for first in range(start, stop, size)
            if wanted[code]
        ]

    def sums(self) -> dict[int, ExactSums]:
        def add_up(_code: int, start: int, stop: int) -> ExactSums:
            return ExactSums(kernels.exact_terms(self._rows, start, stop), stop - start)

        return {code: sum(parts[1:], parts[0]) for code, parts in self._each(add_up).items()}

    def central_rows(self, means: dict[int, NDArray[np.float64]]) -> dict[int, tuple[float, int]]:
        """For each class, the lowest (key, row) from its mean."""

        def nearest(code: int, start: int, stop: int) -> tuple[float, int]:
            key, at = kernels.nearest_row(self._rows, means[code], start, stop)
            return key, int(self._order[at])

        return {code: min(parts) for code, parts in self._each(nearest).items()}

    def _each(self, task: Callable[[int, int, int], Result]) -> dict[int, list[Result]]:
        results: dict[int, list[Result]] = {code: [] for code, _, _ in self._pieces}

        def run(start: int, stop: int) -> None:
            for piece in self._pieces[start:stop]:
                results[piece[0]].append(task(*piece))

        count = len(self._pieces)
        seconds_each = len(self._rows) * (self._rows.width + 24) * 4e-10 / max(1, count)
        # Threads would spend short pieces waiting for the GIL.
        run_ranges(
            run, count, self._threads if seconds_each > 1e-5 else 1, seconds_each=seconds_each
        )
        return results
