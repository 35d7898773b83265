"""Putting the columns on one scale, and noticing when they are not."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastproto.cli.source import batches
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
        low, high = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
        offset, divisor = low, high - low
        if kind == "standard":
            offset = X.mean(axis=0, dtype=float)
            squares = sum(np.square(X[rows] - offset).sum(axis=0) for rows in batches(*X.shape))
            divisor = np.sqrt(squares / len(X))
        return cls(
            kind, offset.tolist(), np.where((high > low) & (divisor > 0), divisor, 1).tolist()
        )

    def apply(self, X: NDArray[Any], workspace: Workspace) -> NDArray[np.float64]:
        scaled = workspace.allocate(X.shape, np.float64)
        for rows in batches(*X.shape):
            scaled[rows] = (X[rows] - np.array(self.offset)) / self.divisor
        return scaled


def dominant_column(X: NDArray[Any]) -> tuple[int, float] | None:
    """The column with most of the variance and ten times any other's, if any, and its share."""
    count = max(1000, _SAMPLE_CELLS // X.shape[1])
    sample = X[np.random.default_rng(0).integers(len(X), size=count)] if len(X) > count else X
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
