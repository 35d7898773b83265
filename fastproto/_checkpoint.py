"""What a condenser saves so that it can resume: its risks, and its prototypes so far.

The rest of its state depends only on the set of prototypes, and is rebuilt by adding them again.
"""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from time import monotonic

import numpy as np
from numpy.typing import NDArray

from fastproto._journal import Journal, Series
from fastproto._kernels import kernels
from fastproto._parallel import run_ranges
from fastproto._progress import Crew
from fastproto._selection import Selection

SAVE_SECONDS = 0.5


@dataclass(frozen=True)
class Checkpoint:
    """Without a journal, it remembers nothing. A method sees rows by its own numbering."""

    journal: Journal | None = None
    rows: NDArray[np.int64] | None = None  # the caller's number of each row, ascending

    def among(self, rows: NDArray[np.int64]) -> "Checkpoint":
        """For a method that sees only these rows."""
        if self.journal is None:
            return self
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def saved_keys(self, series: Series, count: int) -> NDArray[np.float64]:
        """Each row's key, or NaN where it is yet to be found."""
        keys = np.full(count, np.nan)
        for entries in self.journal.read(series) if self.journal else ():
            keys[entries["place"]] = entries["value"]
        return keys

    def save_keys(self, series: Series, rows: NDArray, keys: NDArray[np.float64]) -> None:
        if self.journal is not None:
            self.journal.append(series, rows, keys[rows])

    def saved_prototypes(self) -> NDArray[np.int64]:
        parts, count = [np.empty(0, np.int64)], 0
        for entries in self.journal.read(Series.PROTOTYPES) if self.journal else ():
            # Two runs that shared the file saved the same prototypes, perhaps twice.
            parts.append(entries["value"][entries["place"] >= count].astype(np.int64))
            count += len(parts[-1])
        saved = np.concatenate(parts)
        return saved if self.rows is None else np.searchsorted(self.rows, saved)

    @contextmanager
    def keeping(self, prototypes: Sequence[int]) -> Iterator["Keeper"]:
        """Call `mark` whenever the growing list is one that the method could resume from."""
        keeper = Keeper(self, prototypes)
        keeper.mark()
        try:
            yield keeper
        finally:
            keeper.save()


class Keeper:
    def __init__(self, checkpoint: Checkpoint, prototypes: Sequence[int]) -> None:
        self._journal, self._rows = checkpoint.journal, checkpoint.rows
        self._prototypes = prototypes
        self._saved = self._marked = len(checkpoint.saved_prototypes())
        self._due = 0.0

    def mark(self) -> None:
        if self._journal is not None:
            self._marked = len(self._prototypes)
            if monotonic() >= self._due:
                self.save()

    def save(self) -> None:
        if self._journal is not None and self._marked > self._saved:
            first, self._saved = self._saved, self._marked
            new = np.array(self._prototypes[first : self._marked], np.int64)
            rows = new if self._rows is None else self._rows[new]
            self._journal.append(Series.PROTOTYPES, np.arange(first, self._marked), rows)
            self._due = monotonic() + SAVE_SECONDS


def fingerprint(rows: "kernels.Rows", codes: NDArray[np.int32], crew: Crew, offset: int = 0) -> int:
    """A hash of the rows, their classes and their order. Those of consecutive parts add up."""

    def hash_range(start: int, stop: int) -> int:
        hashes = np.empty(stop - start, np.int64)
        kernels.hash_rows(rows.take(np.arange(start, stop)), hashes, 0, stop - start)
        facts = np.empty((stop - start, 4), np.int32)
        facts[:, 0], facts[:, 1] = hashes >> 32, hashes
        facts[:, 2], facts[:, 3] = codes[start:stop], np.arange(offset + start, offset + stop)
        kernels.hash_rows(kernels.Rows(facts, rows.metric), hashes, 0, stop - start)
        return int(hashes.sum())

    seconds_each, report = 1e-8 + rows.width * 5e-10, crew.reporter("fingerprinting")
    return sum(
        run_ranges(hash_range, len(rows), crew.threads, seconds_each=seconds_each, report=report)
    )


def describe_job(
    method: str,
    metric: str,
    edit: str | Selection | None,
    prune: bool,
    start: NDArray[np.int64] | None,
    max_risk: float | None,
    tolerance: float,
) -> dict[str, object]:
    """The options that a checkpoint is bound to: those that can change the result."""
    return {
        "method": method,
        "metric": metric,
        "edit": edit.indices if isinstance(edit, Selection) else edit,
        "prune": bool(prune),
        "start": start,
        "max_risk": max_risk,
        "tolerance": tolerance,
    }


def open_checkpoint(
    path: str | os.PathLike[str], job: dict[str, object], fingerprint: int, names: NDArray
) -> Checkpoint:
    """Start the file, or take it up if it has this job, these rows and class `names`."""
    job = {
        name: _digest(value.astype("<i8").tobytes()) if isinstance(value, np.ndarray) else value
        for name, value in job.items()
    }
    data = _digest(ascii([fingerprint % 2**64, *map(str, names.tolist())]).encode())
    return Checkpoint(Journal(path, {**job, "data": data}))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
