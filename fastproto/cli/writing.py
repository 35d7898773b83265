"""Writing rows, in the format that the file's extension names."""

import csv
import gzip
import io
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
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
from fastproto.cli.workspace import Workspace, identifier, literal

# A spreadsheet runs a cell that starts so, unless it is a number or a sign alone.
_FORMULA = r"(?s)^\s*[-=+@]."
_NUMBER = r"\s*[-+]?[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?\s*"
# Trying a dictionary on measurements takes as long as writing them, and a row group is buffered.
_FOR_SCALARS = "DICTIONARY_SIZE_LIMIT 1024"
_FOR_VECTORS = "DICTIONARY_SIZE_LIMIT 0, ROW_GROUP_SIZE 8192"

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Added:
    """A column of ours: `values`, or the `values` that `codes` point to. A code of -1 is empty."""

    name: str
    values: NDArray[Any]
    codes: NDArray[Any] | None = None
    inert: bool = True  # False for the user's own column from another file, which stays as it was

    def for_sql(self, key: str, workspace: Workspace, as_text: bool) -> tuple[str, Arrays]:
        """SQL for the cells, and the arrays that it reads, which are named after `key`."""
        if self.codes is None:
            return key, {key: self.values}
        if self.values.dtype.kind != "U":
            arrays = {key: self.values[self.codes], f"has_{key}": self.codes >= 0}
            return f"CASE WHEN has_{key} THEN {key} END", arrays
        # Each label is handed over and guarded once, not once a row. Lists count from 1.
        name = workspace.new_name()
        workspace.rows(f"SET VARIABLE {name} = ({self._listed(workspace, as_text)})")
        return f"getvariable('{name}')[{key}]", {key: self.codes + 1}

    def line_endings(self, workspace: Workspace, delimiter: str) -> NDArray[np.object_]:
        """For each row, the bytes that add this cell to a line and end it."""
        cells = [*workspace.rows(self._listed(workspace, as_text=True))[0][0], ""]
        endings = [_line(["", cell], delimiter).encode() for cell in cells]
        return np.array(endings, object)[self.codes]

    def _listed(self, workspace: Workspace, as_text: bool) -> str:
        """A query for `values` as one list of text."""
        guarded = as_text and self.inert and self.values.dtype.kind == "U"
        view = workspace.view({"v": self.values, "place": np.arange(len(self.values))})
        return f"SELECT list({_inert('v') if guarded else 'v::VARCHAR'} ORDER BY place) FROM {view}"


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
    if has_format(path, PARQUET):
        query = _query(data, rows, columns, as_text=False, inert=False)
        has_vectors = any(isinstance(one, Column) and one.kind is Kind.VECTOR for one in columns)
        settings = f"FORMAT parquet, {_FOR_VECTORS if has_vectors else _FOR_SCALARS}"
        with atomic_write(path) as draft:
            workspace.rows(f"COPY ({query}) TO {literal(draft)} ({settings})")
        return
    header = [
        one.header if isinstance(one, Column) and source.has_header else one.name for one in columns
    ]
    if inert:
        guarded = ", ".join(_inert(literal(name)) for name in header)
        header = list(workspace.rows(f"SELECT {guarded}")[0])
    delimiter = _delimiter(path, source)
    body = None if inert else _copied_lines(source, rows, columns, delimiter)
    if body is None:
        query = _query(data, rows, columns, as_text=True, inert=inert)
        body = _formatted_lines(workspace, query, delimiter)
    # The header is written here because DuckDB renames blank and repeated names.
    first_line = _line(header, delimiter).encode("utf-8-sig" if source.needs_bom else "utf-8")
    with atomic_write(path) as draft, draft.open("wb") as raw:
        file = gzip.GzipFile("", "wb", 6, raw, mtime=0) if has_format(path, [".gz"]) else raw
        with file, ThreadPoolExecutor(1) as writer:  # each piece is written as the next is made
            writing = writer.submit(file.write, first_line)
            for piece in body:
                writing.result()
                writing = writer.submit(file.write, piece)
            writing.result()


def _query(
    data: Dataset, rows: Rows, columns: Sequence[Column | Added], as_text: bool, inert: bool
) -> str:
    own = [column for column in columns if isinstance(column, Column)]
    cells: dict[Column | Added, str] = {
        column: _inert(f"{column.key}::VARCHAR") if inert else column.key for column in own
    }
    beside: Arrays = {}
    for at, column in enumerate(columns):
        if isinstance(column, Added):
            cells[column], arrays = column.for_sql(f"a{at}", data.source.workspace, as_text)
            beside |= arrays
    picked = data.source.pick(rows, own, **beside)
    if as_text:
        return f"SELECT {', '.join(cells[column] for column in columns)} FROM {picked}"
    measured = set(data.features)
    numeric = [one for one in own if one in measured or one.kind is Kind.COUNTER]
    cells.update(data.source.typed(numeric, picked).items() if numeric else ())
    fields = [f"{cells[column]} AS {identifier(column.name)}" for column in columns]
    return f"SELECT {', '.join(fields)} FROM {picked}"


def _inert(text: str) -> str:
    runs = f"regexp_matches({text}, '{_FORMULA}') AND NOT regexp_full_match({text}, '{_NUMBER}')"
    return f"CASE WHEN {runs} THEN '''' || {text} ELSE {text} END"


def _delimiter(path: Path, source: Source) -> str:
    if has_format(path, [".tsv", ".tsv.gz"]):
        return "\t"
    if has_format(path, [".csv", ".csv.gz"]) and source.delimiter == "\t":
        return ","
    return source.delimiter


def _line(cells: Sequence[str], delimiter: str) -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter).writerow(cells)  # which quotes both parts of CRLF
    return line.getvalue().removesuffix("\r\n") + "\n"


def _copied_lines(
    source: Source, rows: Rows, columns: Sequence[Column | Added], delimiter: str
) -> Iterable[bytes] | None:
    """The input's own lines, if those are what is wanted, with at most a label added."""
    lines, width = source.lines(delimiter), len(source.columns)
    if lines is None or list(columns[:width]) != source.columns:
        return None
    match columns[width:]:
        case []:
            return lines.copy(rows)
        case [Added(codes=np.ndarray()) as added]:
            return lines.copy(rows, added.line_endings(source.workspace, delimiter))
    return None


def _formatted_lines(workspace: Workspace, query: str, delimiter: str) -> Iterator[bytes]:
    body = workspace.new_file()
    workspace.rows(
        f"COPY ({query}) TO {literal(body)} (FORMAT csv, HEADER false, SEP {literal(delimiter)})"
    )
    with body.open("rb") as file:
        yield from iter(lambda: file.read(1 << 20), b"")
