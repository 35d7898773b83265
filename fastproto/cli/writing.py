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
_FORMULA = r"^\s*[-=+@]."
_NUMBER = r"\s*[-+]?[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?\s*"


@dataclass(frozen=True)
class Added:
    """A column of ours: `values`, or the `values` that `codes` point to. A code of -1 is empty."""

    name: str
    values: NDArray[Any]
    codes: NDArray[Any] | None = None
    inert: bool = True  # False for the user's own column from another file, which stays as it was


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
    picked = workspace.new_name()
    own = [column for column in columns if isinstance(column, Column)]
    workspace.rows(f"CREATE TABLE {picked} AS SELECT * FROM {source.pick(rows, own)}")
    fields, tables, measured = [], picked, set(data.features)
    for column in columns:
        if isinstance(column, Added):
            field, join = _joined(column, source, guard=column.inert and not typed)
            tables += join
        elif typed and (column in measured or column.kind is Kind.COUNTER):
            field = source.typed(column, picked)
        else:
            field = _inert(f"{column.key}::VARCHAR") if inert and not typed else column.key
        fields.append(f"{field} AS {identifier(column.name)}" if typed else field)
    query = f"SELECT {', '.join(fields)} FROM {tables} ORDER BY place"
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


def _joined(column: Added, source: Source, guard: bool) -> tuple[str, str]:
    """The SQL for one of our columns, and the joins that bring it in."""
    view = source.workspace.view
    cells = column.values if column.codes is None else column.codes
    table = view({"spot": np.arange(len(cells)), "cell": cells})
    join = f" JOIN {table} ON {table}.spot = place"
    if column.codes is None:
        return f"{table}.cell", join
    names = view({"code": np.arange(len(column.values)), "cell": column.values})
    cell = _inert("cell") if guard and column.values.dtype.kind in "UO" else "cell"
    join += f" LEFT JOIN (SELECT code, {cell} AS cell FROM {names}) AS {names}"
    return f"{names}.cell", f"{join} ON {names}.code = {table}.cell"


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
