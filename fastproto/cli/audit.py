"""Every row's fate, nearest prototype and risk."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import fastproto as fp
from fastproto._equal_rows import first_equal_rows, hash_rows
from fastproto._progress import Crew
from fastproto._selection import FATE_NAMES
from fastproto._standing import elect_standing
from fastproto._validation import check_crew, check_rows
from fastproto.cli.batches import each_batch
from fastproto.cli.dataset import LabelledDataset
from fastproto.cli.source import Kind, Rows
from fastproto.cli.writing import Added, write_table

_FATES = np.array([*FATE_NAMES, "incomplete"])


def _standing_rows(X: NDArray, codes: NDArray[np.int32], metric: str, crew: Crew) -> Rows:
    # Not `Selection.standing`: an editor's has no groups, and `verify` has no Selection.
    return elect_standing(first_equal_rows(check_rows(X, metric, crew), crew), codes)


def _hash_batch(X: NDArray, metric: str) -> NDArray[np.int64]:
    return hash_rows(check_rows(X, metric, Crew()), Crew())


def conflicts_among(rows: Rows, data: LabelledDataset, metric: str) -> Rows:
    """Only the rows that may equal these are gathered, since the data may not fit in memory."""
    if not len(rows):
        return rows
    hashes = np.concatenate(each_batch(data.X, partial(_hash_batch, metric=metric)))
    alike = np.flatnonzero(np.isin(hashes, hashes[rows]))
    _, groups, sizes = np.unique(hashes[alike], return_inverse=True, return_counts=True)
    twins = alike[sizes[groups] > 1]
    if not len(twins):
        return twins
    codes = data.labels.codes[twins]
    standing = _standing_rows(np.asarray(data.X[twins]), codes, metric, Crew())
    return np.intersect1d(rows, twins[codes[standing] != codes])


@dataclass(frozen=True)
class Audit:
    """Arrays with a value for each row of the dataset; `prototype` and `enemy` are such rows."""

    data: LabelledDataset
    selection: fp.Selection
    prototype: Rows
    risk: NDArray[np.float64]
    enemy: Rows
    conflict: NDArray[np.bool_]

    @classmethod
    def of(cls, data: LabelledDataset, selection: fp.Selection, n_jobs: int | None) -> "Audit":
        X, codes, metric = data.X, data.labels.codes, selection.metric
        progress = data.source.workspace.progress
        # Among standing rows alone, or a wrong row entered twice would vouch for itself.
        standing = _standing_rows(X, codes, metric, check_crew(n_jobs, progress))
        members = np.flatnonzero(standing == np.arange(len(X)))
        risk, enemy = np.zeros(len(X)), np.full(len(X), -1)
        if np.ptp(codes[members]):
            distinct = X if len(members) == len(X) else X[members]
            found = fp.risk(
                distinct, codes[members], metric=metric, n_jobs=n_jobs, progress=progress
            )
            risk[members], enemy[members] = found.ratio, members[found.enemy]
        risk, enemy = risk[standing], enemy[standing]
        conflict = codes[standing] != codes
        risk[conflict], enemy[conflict] = np.inf, standing[conflict]

        kept = selection.indices
        prototype = np.arange(len(X))
        others = np.delete(prototype, kept)
        if len(others):
            index = fp.Index(X[kept], metric=metric, n_jobs=n_jobs)
            # An editor keeps most rows; a condenser so few that a copy of the rest is wasteful.
            few = 2 * len(others) < len(X)
            nearest = index.query(X[others] if few else X, progress=progress)[1][:, 0]
            prototype[others] = kept[nearest if few else nearest[others]]
        return cls(data, selection, prototype, risk, enemy, conflict)

    def write(self, path: Path) -> None:
        data, source = self.data, self.data.source
        classes, codes = data.labels.classes, data.labels.codes

        def for_all_rows(values: NDArray, blank: float = -1) -> NDArray:
            spread = np.full(source.length, blank)
            spread[data.rows] = values
            return spread

        rows = np.arange(source.length)
        fates = for_all_rows(self.selection._fates, len(FATE_NAMES))
        ours = [
            Added("row", rows),
            Added("label", classes, for_all_rows(codes)),
            Added("fate", _FATES, fates),
            Added("prototype", data.rows, for_all_rows(self.prototype)),
            Added("prototype_label", classes, for_all_rows(codes[self.prototype])),
            Added("risk", for_all_rows(self.risk, np.nan)),
        ]
        carried = [one for one in data.carried if one.kind not in (Kind.VECTOR, Kind.EMPTY)]
        taken = {one.name for one in ours}
        renamed = [
            replace(one, header=source.unused_name(one.name)) if one.name.lower() in taken else one
            for one in carried
        ]
        write_table(path, data, rows, [*ours, *renamed], inert=True)
