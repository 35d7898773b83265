"""Writing rows, in the format that the file's extension names."""

import csv
import gzip
import io
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastproto._files import atomic_write
from fastproto.cli.arrays import ArrayFile
from fastproto.cli.dataset import Dataset, LabelledDataset
from fastproto.cli.paths import PARQUET, has_format
from fastproto.cli.source import Column, Kind, Rows, Source
from fastproto.cli.workspace import identifier, literal

# A spreadsheet runs a cell that starts so, unless it is a number or a sign alone.
_FORMULA = r"(?s)^\s*[-=+@]."
_NUMBER = r"\s*[-+]?[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?\s*"


@dataclass(frozen=True, eq=False)
class Added:
    """A column of ours: `values`, or the `values` that `codes` point to. A code of -1 is empty."""

    name: str
    values: NDArray[Any]
    codes: NDArray[Any] | None = None
    inert: bool = True  # False for the user's own column from another file, which stays as it was

    def spelled_out(self) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Each row's value, and whether it has one."""
        if self.codes is None:
            return self.values, np.ones(len(self.values), bool)
        values = self.values.astype(object) if self.values.dtype.kind == "U" else self.values
        return values[self.codes], self.codes >= 0


def write_array(path: Path, array: NDArray[Any]) -> None:
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.save(file, array, allow_pickle=False)


def write_rows(path: Path, data: LabelledDataset, chosen: Rows) -> None:
    """These rows of the dataset as the file had them, in this order; or their numbers."""
    rows, source, labels = data.rows[chosen], data.source, data.labels
    added = []
    if data.label_column is None:
        added.append(Added(data.label_name, labels.classes, labels.codes[chosen], inert=False))
    if has_format(path, [".npy"]):
        write_array(path, rows)
    elif has_format(path, [".npz"]) and isinstance(source, ArrayFile):
        arrays: dict[str, Any] = {
            key: array[rows] if array.shape[:1] == (source.length,) else array
            for key, array in source.arrays.items()
        }
        arrays |= {one.name: one.values[one.codes] for one in added}
        with atomic_write(path) as draft, draft.open("wb") as file:
            np.savez(file, **arrays)
    else:
        write_table(path, data, rows, [*source.columns, *added])


def write_table(
    path: Path, data: Dataset, rows: Rows, columns: Sequence[Column | Added], inert: bool = False
) -> None:
    """With `inert`, the user's cells are kept from running as formulas too, as ours always are."""
    source, workspace = data.source, data.source.workspace
    typed = has_format(path, PARQUET)
    own = [column for column in columns if isinstance(column, Column)]
    beside: dict[str, NDArray[Any]] = {}
    cells: dict[Column | Added, str] = {column: column.key for column in own}
    for at, column in enumerate(columns):
        if isinstance(column, Added):
            beside[f"a{at}"], beside[f"has{at}"] = column.spelled_out()
            cells[column] = f"CASE WHEN has{at} THEN a{at} END"
    picked = source.pick(rows, own, **beside)
    if typed:
        measured = set(data.features)
        numeric = [one for one in own if one in measured or one.kind is Kind.COUNTER]
        cells.update(source.typed(numeric, picked).items() if numeric else ())
        fields = [f"{cells[column]} AS {identifier(column.name)}" for column in columns]
    else:
        fields = [
            _inert(f"{cells[one]}::VARCHAR") if _guarded(one, inert) else cells[one]
            for one in columns
        ]
    query = f"SELECT {', '.join(fields)} FROM {picked}"
    with atomic_write(path) as draft:
        if typed:
            workspace.rows(f"COPY ({query}) TO {literal(draft)} (FORMAT parquet)")
        else:
            header: Sequence[str] = [
                one.header if isinstance(one, Column) and source.has_header else one.name
                for one in columns
            ]
            if inert:
                header = workspace.rows(f"SELECT {', '.join(_inert(literal(h)) for h in header)}")[
                    0
                ]
            _write_text(draft, path, source, header, query)


def _guarded(column: Column | Added, users_too: bool) -> bool:
    if isinstance(column, Added):
        return column.inert and column.values.dtype.kind == "U"
    return users_too


def _inert(text: str) -> str:
    runs = f"regexp_matches({text}, '{_FORMULA}') AND NOT regexp_full_match({text}, '{_NUMBER}')"
    return f"CASE WHEN {runs} THEN '''' || {text} ELSE {text} END"


def _write_text(draft: Path, path: Path, source: Source, header: Sequence[str], query: str) -> None:
    delimiter = source.delimiter
    if has_format(path, [".tsv", ".tsv.gz"]):
        delimiter = "\t"
    elif has_format(path, [".csv", ".csv.gz"]) and delimiter == "\t":
        delimiter = ","
    body = source.workspace.new_file()
    source.workspace.rows(
        f"COPY ({query}) TO {literal(body)} (FORMAT csv, HEADER false, SEP {literal(delimiter)})"
    )
    # The header is written here because DuckDB renames blank and repeated names.
    first_line = io.StringIO()
    csv.writer(first_line, delimiter=delimiter, lineterminator="\n").writerow(header)
    with draft.open("wb") as raw, body.open("rb") as rest:
        packed = has_format(path, [".gz"])
        file = gzip.GzipFile("", "wb", 6, raw, mtime=0) if packed else raw
        file.write(first_line.getvalue().encode("utf-8-sig" if source.needs_bom else "utf-8"))
        shutil.copyfileobj(rest, file)
        file.close()
