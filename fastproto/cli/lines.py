"""A quicker way to hold a text file of which few rows will be copied.

Storing every cell as text and then converting it takes twice as long as reading numbers directly.
So where each row is one line, the numbers are read directly, and a row's text is read again from
its line when it is wanted. Any other file is held as text.
"""

import codecs
import re
from collections.abc import Sequence, Set
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from fastproto.cli.batches import batches
from fastproto.cli.delimited import DelimitedTable
from fastproto.cli.source import Column, Rows

_PLAIN = r"-?[0-9]+([{mark}][0-9]+)?([eE][-+]?[0-9]+)?"


class LineTable(DelimitedTable):
    _direct: Set[Column] = frozenset()

    def _load_in_place(self) -> bool:
        self._direct = self._plain_columns()
        if self._direct and self._load_numbers():
            return True
        self._direct = frozenset()
        return super()._load_in_place()

    def _plain_columns(self) -> set[Column]:
        rows = self._layout.first_rows
        if {len(row) for row in rows} != {len(self.columns)}:
            return set()
        commas = self.delimiter != "," and any(
            re.fullmatch(r"-?\d+,\d+", cell) for row in rows[:5] for cell in row
        )
        self._direct_mark = "," if commas else "."
        plain = re.compile(_PLAIN.format(mark=self._direct_mark)).fullmatch
        labels = self.matching(self._expected) if self._expected else []
        return {
            column
            for column, cells in zip(self.columns, zip(*rows[:20], strict=True), strict=True)
            if column not in labels and all(map(plain, cells))
        }

    def _load_numbers(self) -> bool:
        try:
            self.load(self._scan(self._file, self._layout.skip, self._direct, self._direct_mark))
        except (duckdb.InvalidInputException, duckdb.ConversionException):
            return False
        # A copy, since the file may change during a long run.
        self._text = np.fromfile(self._file, np.uint8)
        self._starts, self._stops = _line_bounds(self._text, self._layout.skip)
        return len(self._starts) == self.length

    def holds_text(self, column: Column) -> bool:
        return column not in self._direct

    def measure(self, columns: Sequence[Column]) -> NDArray[Any]:
        if self._direct and self._find_mark(columns) != self._direct_mark:  # the top misled us
            self._direct = frozenset()
            self.load(self._scan(self._file, self._layout.skip))
        return super().measure(columns)

    def pick(self, rows: Rows, columns: Sequence[Column], **beside: NDArray[Any]) -> str:
        if self._direct.isdisjoint(columns):
            return super().pick(rows, columns, **beside)
        lines, text = self.workspace.new_file(), self._text.data
        with lines.open("wb") as file:
            spans = zip(self._starts[rows].tolist(), self._stops[rows].tolist(), strict=True)
            file.write(b"\n".join([*(text[start:stop] for start, stop in spans), b""]))
        joined = f" POSITIONAL JOIN {self.workspace.view(beside)}" if beside else ""
        keys = ", ".join([*(column.key for column in columns), *beside])
        return f"(SELECT {keys} FROM ({self._scan(lines, 0)}){joined})"


def _line_bounds(text: NDArray[np.uint8], skip: int) -> tuple[Rows, Rows]:
    """Where each line that is not empty starts and stops, without its line end."""
    ends = [np.flatnonzero(text[part] == ord("\n")) + part.start for part in batches(len(text), 1)]
    stops = np.concatenate([*ends, [len(text)]])
    first = len(codecs.BOM_UTF8) if text[:3].tobytes() == codecs.BOM_UTF8 else 0
    starts = np.concatenate([[first], stops[:-1] + 1])
    stops -= text[stops - 1] == ord("\r")
    used = (stops > starts) & (np.arange(len(stops)) >= skip)
    return starts[used], stops[used]
