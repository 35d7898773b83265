"""A quicker way to hold a text file in which each row is one line.

Storing every cell as text, converting it, and joining the cells again takes several times as long
as reading the numbers directly and copying whole lines. Any other file is held as text.
"""

import codecs
import re
from collections.abc import Iterator, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from fastproto.cli.batches import batches
from fastproto.cli.delimited import DelimitedTable
from fastproto.cli.source import Column, Labels, Rows
from fastproto.cli.workspace import literal

_PLAIN = r"-?[0-9]+([{mark}][0-9]+)?([eE][-+]?[0-9]+)?"
_CACHED_BYTES = 1 << 19


class Lines:
    """The lines of a file that are not empty. A copy, as the file may change during a long run."""

    def __init__(self, file: Path, skip: int) -> None:
        self._text = text = np.empty(file.stat().st_size + 1, np.uint8)
        text[-1] = ord("\n")
        breaks = []
        with file.open("rb") as stream:
            for part in self._parts(0):
                stream.readinto(text[:-1][part].data)
                breaks.append(np.flatnonzero(text[part] == ord("\n")) + (part.start + 1))
        stops = np.concatenate(breaks)
        first = len(codecs.BOM_UTF8) if text[:3].tobytes() == codecs.BOM_UTF8 else 0
        starts, stops = np.append(first, stops[:-1])[skip:], stops[skip:]
        last = stops - 2 - (text[stops - 2] == ord("\r"))
        used = last >= starts
        self._starts, self._stops, last = starts[used], stops[used], last[used]
        self._tails = text[last - 1], text[last]

    def _parts(self, start: int) -> list[slice]:
        starts = range(start, len(self._text), _CACHED_BYTES)
        return [slice(at, at + _CACHED_BYTES) for at in starts]

    def __len__(self) -> int:
        return len(self._starts)

    def count(self, character: str) -> int:
        parts = self._parts(int(self._starts[0]))
        return sum(int(np.count_nonzero(self._text[part] == ord(character))) for part in parts)

    def may_end_in_empty_cell(self, delimiter: str) -> bool:
        before, last = self._tails
        quoted = (before == ord('"')) & (last == ord('"'))
        return bool((quoted | (last == ord(delimiter)) | (last == ord(" "))).any())

    def copy(self, rows: Rows, endings: NDArray[np.object_] | None = None) -> Iterator[bytes]:
        """These lines, some at a time, each with a line feed or else its own of `endings`."""
        text = self._text.data
        for part in batches(len(rows), 4 * len(text) // len(self)):
            starts, stops = self._starts[rows[part]], self._stops[rows[part]]
            apart = starts[1:] != stops[:-1]
            runs = starts[np.append(True, apart)].tolist(), stops[np.append(apart, True)].tolist()
            piece = b"".join([text[start:stop] for start, stop in zip(*runs, strict=True)])
            if b"\r" in piece:
                piece = piece.replace(b"\r\n", b"\n")
            if endings is not None:  # formatting is quicker than splitting and joining
                piece = piece.replace(b"%", b"%%").replace(b"\n", b"%b") % tuple(endings[part])
            yield piece


class LineTable(DelimitedTable):
    _lines: Lines | None = None
    _direct: Set[Column] = frozenset()  # the columns that are held as numbers

    def _load_in_place(self) -> bool:
        if {len(row) for row in self._layout.first_rows} == {len(self.columns)}:
            self._direct = self._plain_columns()
            if self._load_numbers_and_lines():
                return True
        self._direct = frozenset()
        return super()._load_in_place()

    def _plain_columns(self) -> set[Column]:
        rows = self._layout.first_rows
        commas = self._layout.delimiter != "," and any(
            re.fullmatch(r"-?\d+,\d+", cell) for row in rows[:5] for cell in row
        )
        self._direct_mark = "," if commas else "."
        plain = re.compile(_PLAIN.format(mark=self._direct_mark)).fullmatch
        labels = self.matching(self._label) if self._label else []
        return {
            column
            for column, cells in zip(self.columns, zip(*rows[:20], strict=True), strict=True)
            if column not in labels and all(map(plain, cells))
        }

    def _load_numbers_and_lines(self) -> bool:
        with ThreadPoolExecutor(1) as beside:
            reading = beside.submit(Lines, self._file, self._layout.skip)
            try:
                self.load(
                    self._scan(self._file, self._layout.skip, self._direct, self._direct_mark)
                )
            except (duckdb.InvalidInputException, duckdb.ConversionException):
                return False
        lines = reading.result()
        if len(lines) == self.length and self._was_read_as_written(lines):
            self._lines = lines
        return self._lines is not None

    def _was_read_as_written(self, lines: Lines) -> bool:
        """DuckDB reads 1_0 as 10, and overlooks empty cells past the last column."""
        delimiter = self._layout.delimiter
        unexplained = {"_": lines.count("_") if self._direct else 0}
        if lines.may_end_in_empty_cell(delimiter):
            unexplained[delimiter] = lines.count(delimiter) - self.length * (len(self.columns) - 1)
        return self._starts_as_expected(self._direct) and all(
            count == self._count_in_text(sign) for sign, count in unexplained.items() if count
        )

    def _count_in_text(self, character: str) -> int:
        cells = ", ".join(["''", *(one.key for one in self.columns if self.holds_text(one))])
        count = f"sum(strlen(text) - strlen(replace(text, {literal(character)}, '')))"
        query = f"SELECT {count} FROM (SELECT concat({cells}) AS text FROM {self.name})"
        return self.workspace.rows(query)[0][0]

    def holds_text(self, column: Column) -> bool:
        return column not in self._direct

    def measure(self, columns: Sequence[Column]) -> NDArray[Any]:
        if self._direct and self._find_mark(columns) != self._direct_mark:  # the top misled us
            self._reload_as_text()
        return super().measure(columns)

    def labels(self, column: Column) -> Labels:
        if column in self._direct:
            self._reload_as_text()
        return super().labels(column)

    def _reload_as_text(self) -> None:
        self._direct = frozenset()
        self.load(self._scan(self._file, self._layout.skip))

    def lines(self, delimiter: str) -> Lines | None:
        return self._lines if delimiter == self._layout.delimiter else None

    def pick(self, rows: Rows, columns: Sequence[Column], **beside: NDArray[Any]) -> str:
        if self._lines is None or self._direct.isdisjoint(columns):
            return super().pick(rows, columns, **beside)
        picked = self.workspace.new_file()
        with picked.open("wb") as file:
            file.writelines(self._lines.copy(rows))
        joined = f" POSITIONAL JOIN {self.workspace.view(beside)}" if beside else ""
        keys = ", ".join([*(column.key for column in columns), *beside])
        return f"(SELECT {keys} FROM ({self._scan(picked, 0)}){joined})"
