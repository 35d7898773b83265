"""Parquet files whose numbers are read by a Dask cluster's workers, and stay there."""

from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from fastproto._extras import needs
from fastproto.cli.source import Column
from fastproto.cli.tables import ParquetTable, exact_path, matrix_type
from fastproto.cli.workspace import first_line, open_workspace

with needs("dask"):
    import dask.array as da
    import distributed
    from dask.delayed import delayed


@contextmanager
def connected(address: str) -> Iterator[None]:
    try:
        with distributed.Client(address):
            yield
    except (distributed.KilledWorker, CancelledError) as error:
        raise ValueError(f"The cluster could not finish: {first_line(error)}") from error


class ClusterTable(ParquetTable):
    """Labels and kept rows are scanned from the files on this machine, and nothing is loaded."""

    can_store = False

    def load(self, query: str) -> None:
        numbered = f"SELECT *, row_number() OVER () - 1 AS rowid FROM ({query})"
        self.workspace.rows(f"CREATE VIEW {self.name} AS {numbered}")
        self._lengths = {file: self._count_rows(file) for file in self.files}
        self.length = sum(self._lengths.values())

    def _count_rows(self, file: Path) -> int:
        return self.workspace.rows(f"SELECT count(*) FROM read_parquet({exact_path(file)})")[0][0]

    def measure(self, columns: Sequence[Column]) -> Any:
        width, dtype = sum(column.width for column in columns), matrix_type(columns)
        read = delayed(_read_file)
        parts = [
            da.from_delayed(read(file.absolute(), _Wanted(columns)), (length, width), dtype)
            for file, length in self._lengths.items()
            if length
        ]
        return da.concatenate(parts)


class _Wanted:
    """The columns, out of sight of Dask, which searches lists and dataclasses for tasks."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns


def _read_file(file: Path, wanted: _Wanted) -> NDArray[Any]:
    with open_workspace(jobs=1) as workspace:
        table = ParquetTable(file, workspace)
        own = [
            replace(table.find(column.name), kind=column.kind, width=column.width)
            for column in wanted.columns
        ]
        return table.measure(own).astype(matrix_type(wanted.columns), copy=False)
