"""Finding the rows of a kept file in the data, whatever format or program wrote it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastproto.cli.arrays import load_vector
from fastproto.cli.batches import each_batch
from fastproto.cli.dataset import LabelledDataset, Reading, complete_rows, open_source
from fastproto.cli.paths import has_format
from fastproto.cli.source import Rows


def find_kept_rows(path: Path, data: LabelledDataset, reading: Reading) -> Rows:
    """The rows of the dataset that `path` holds, or whose numbers it holds."""
    if has_format(path, [".npy"]):
        return _from_numbers(path, data)
    kept = open_source(path, data.source.workspace, replace(reading, label=data.label_name), False)
    features = [kept.find(column.name) for column in data.features]
    X, _ = complete_rows(kept, features, drop=False)
    if X.shape[1] != data.X.shape[1]:
        raise ValueError(f"{path} has {X.shape[1]} numbers a row, not {data.X.shape[1]}.")
    codes = kept.labels(kept.find(data.label_name)).codes_among(data.labels.names)
    rows = _equal_rows(X, codes, data.unscaled, data.labels.codes)
    strangers = np.flatnonzero(rows < 0)
    if len(strangers):
        hint = "\nThe whole data comes first, then the kept rows." if len(X) > len(data.X) else ""
        raise ValueError(
            f"{kept.locate(int(strangers[0]))} is not in {data.source.path} with these numbers and "
            f"this label; {len(strangers):,} of {len(rows):,} rows are not.{hint}"
        )
    return rows


def _from_numbers(path: Path, data: LabelledDataset) -> Rows:
    numbers = load_vector(path)
    if numbers.dtype.kind not in "iu":
        raise ValueError(f"{path} must hold row numbers, not {numbers.dtype} values.")
    strangers = numbers[~np.isin(numbers, data.rows)]
    if len(strangers):
        raise ValueError(f"{path}: {data.source.path} has no complete row {strangers[0]}.")
    return np.searchsorted(data.rows, numbers)


def _equal_rows(
    kept: NDArray[Any], kept_codes: NDArray[Any], X: NDArray[Any], codes: NDArray[Any]
) -> Rows:
    """For each kept row, the nearest row of X among those equal to it in float32, or -1.

    Text holds float32 numbers by their shortest digits, and spreadsheets keep only 15.
    """
    wanted = _hashes(kept, kept_codes)
    hashes = _hashes(X, codes)
    candidates = np.flatnonzero(np.isin(hashes, wanted))
    candidates = candidates[np.argsort(hashes[candidates], kind="stable")]
    starts = np.searchsorted(hashes[candidates], wanted)
    stops = np.searchsorted(hashes[candidates], wanted, "right")
    rows = np.where(starts < stops, np.append(candidates, -1)[starts], -1)
    doubtful = np.flatnonzero(stops - starts > 1)
    points = np.asarray(X[candidates]) if len(doubtful) else X
    for at in doubtful:
        alike = points[starts[at] : stops[at]]
        if not np.array_equal(alike[0], kept[at]):
            gaps = np.abs(alike - kept[at].astype(float)).max(axis=1)
            rows[at] = candidates[starts[at] + gaps.argmin()]
    return rows


def _hashes(X: NDArray[Any], codes: NDArray[Any]) -> NDArray[np.uint64]:
    return np.concatenate(each_batch(X, _hash_rounded)) + codes.astype(np.uint64)


def _hash_rounded(X: NDArray[Any]) -> NDArray[np.uint64]:
    weights = np.random.default_rng(0).integers(2**64, size=X.shape[1], dtype=np.uint64) | 1
    with np.errstate(over="ignore"):
        bits = (X.astype(np.float32) + 0).view(np.uint32)  # adding 0 makes -0 into 0
    return bits.astype(np.uint64) @ weights
