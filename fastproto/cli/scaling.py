"""Putting the columns on one scale, and noticing when they are not."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastproto._kernels import kernels
from fastproto.cli.batches import batches, each_batch, is_local
from fastproto.cli.workspace import Workspace

_SAMPLE_CELLS = 1 << 19


@dataclass(frozen=True)
class Scaling:
    """(x - offset) / divisor for each column, in float64. Plain lists, as a model stores it."""

    kind: str
    offset: list[float]
    divisor: list[float]

    @classmethod
    def fit(cls, kind: str, X: NDArray[Any]) -> "Scaling | None":
        if kind == "none":
            return None
        lows, highs, sums = zip(*each_batch(X, _extent), strict=True)
        low, high = np.min(lows, axis=0), np.max(highs, axis=0)
        if max(-low.min(), high.max()) > kernels.LARGEST_MAGNITUDE:
            return None  # its square may overflow; unscaled, the library refuses it by its row
        offset, divisor = low, high - low
        if kind == "standard":
            offset = np.sum(sums, axis=0) / len(X)
            squares = each_batch(X, partial(_squares, mean=offset))
            divisor = np.sqrt(np.sum(squares, axis=0) / len(X))
        varies = (high > low) & (divisor > 0)
        return cls(kind, offset.tolist(), np.where(varies, divisor, 1).tolist())

    def apply(self, X: NDArray[Any], workspace: Workspace) -> NDArray[np.float64]:
        offset, divisor = np.array(self.offset), np.array(self.divisor)
        if not is_local(X):
            return (X - offset) / divisor
        scaled = workspace.allocate(X.shape, np.float64)
        for rows in batches(*X.shape):
            scaled[rows] = (X[rows] - offset) / divisor
        return scaled


def _extent(X: NDArray[Any]) -> tuple[NDArray[np.float64], ...]:
    X = np.ascontiguousarray(X, float)  # the order of a sum follows the layout
    with np.errstate(over="ignore"):
        return X.min(axis=0), X.max(axis=0), X.sum(axis=0)


def _squares(X: NDArray[Any], mean: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.square(np.ascontiguousarray(X) - mean).sum(axis=0)


def dominant_column(X: NDArray[Any]) -> tuple[int, float] | None:
    """The column with most of the variance and ten times any other's, if any, and its share."""
    count = max(1000, _SAMPLE_CELLS // X.shape[1])
    sample = np.asarray(
        X[np.sort(np.random.default_rng(0).choice(len(X), min(count, len(X)), False))]
    )
    with np.errstate(all="ignore"):
        variances = sample.var(axis=0, dtype=float)
        shares = variances / variances.sum()
    if len(shares) < 2:
        return None
    second, first = np.argsort(shares)[-2:]
    dominates = shares[first] > max(0.5, 10 * shares[second])
    return (int(first), float(shares[first])) if dominates else None


def looks_like_id(values: NDArray[Any]) -> bool:
    """Whether these are integers, all different, as far as float64 can tell them apart."""
    if not (values == np.floor(values)).all():
        return False
    ordered = np.sort(values)
    return bool((ordered[1:] != ordered[:-1]).all() or float(ordered[0]) >= 2.0**53)
