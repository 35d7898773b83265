"""What one run of the command holds: a scratch folder, a database and a progress display."""

import itertools
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastproto._extras import needs
from fastproto._parallel import usable_cores

if TYPE_CHECKING:
    import duckdb

Progress = Callable[[str, int, int], None]

# For each thread, DuckDB's readers and writers hold buffers that cannot spill to disk.
_THREAD_BYTES = 256 * 10**6


def literal(text: object) -> str:
    """`text` as an SQL string."""
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    """`name` as an SQL column name."""
    return '"' + name.replace('"', '""') + '"'


class Workspace:
    def __init__(
        self, scratch: Path, progress: Progress | None, memory_limit: int | None, jobs: int | None
    ) -> None:
        self.progress = progress
        self._scratch = scratch
        self._memory_limit = memory_limit
        self._serial = itertools.count()
        self._started = time.perf_counter()
        self._jobs = jobs

    @cached_property
    def database(self) -> "duckdb.DuckDBPyConnection":
        """Opened on first use, which a job on NumPy files never comes to."""
        with needs("cli"):
            import duckdb
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": str(self._scratch / "spill"),
            "threads": self.threads,
        }
        if self._memory_limit:
            settings["memory_limit"] = f"{max(self._memory_limit // 4, _THREAD_BYTES)}B"
        return duckdb.connect(config=settings).execute("SET enable_progress_bar = false")

    @property
    def threads(self) -> int:
        threads = self._jobs or usable_cores()
        if self._memory_limit:
            return min(threads, max(1, self._memory_limit // 4 // _THREAD_BYTES))
        return threads

    def close(self) -> None:
        if "database" in vars(self):
            self.database.close()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def announce(self, phase: str, done: int = 0, total: int = 0) -> None:
        if self.progress:
            self.progress(phase, done, total)

    def new_name(self) -> str:
        return f"t{next(self._serial)}"

    def new_file(self) -> Path:
        return self._scratch / self.new_name()

    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        """Room for a matrix; on disk under a memory limit."""
        if self._memory_limit and all(shape):
            # Nameless, so that even a killed run leaves nothing behind.
            with tempfile.TemporaryFile(dir=self._scratch) as file:
                room = np.memmap(file, dtype, "w+", shape=shape)
                if hasattr(os, "posix_fallocate"):  # else a full disk would crash a later write
                    os.posix_fallocate(file.fileno(), 0, room.nbytes)
            return room
        return np.empty(shape, dtype)

    def view(self, columns: Mapping[str, NDArray[Any]]) -> str:
        """Show arrays of one length to SQL as a table, and return its name."""
        name = self.new_name()
        self.database.register(name, {key: _for_sql(cells) for key, cells in columns.items()})
        return name

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.database.execute(query).fetchall()

    def arrays(self, query: str) -> list[Any]:
        """The query's columns; those with nulls are masked arrays. For any thread."""
        with self.database.cursor() as cursor:
            return list(cursor.execute(query).fetchnumpy().values())


def _for_sql(cells: NDArray[Any]) -> NDArray[Any]:
    if cells.dtype.kind in "US":
        return cells.astype(str).astype(object)
    return np.ascontiguousarray(cells, cells.dtype.newbyteorder("="))


@contextmanager
def open_workspace(
    memory_limit: int | None = None, jobs: int | None = None, show_progress: bool = False
) -> Iterator[Workspace]:
    with ExitStack() as stack:
        scratch = tempfile.TemporaryDirectory(prefix="fastproto-", ignore_cleanup_errors=True)
        progress = stack.enter_context(_progress_bar()) if show_progress else None
        workspace = Workspace(Path(stack.enter_context(scratch)), progress, memory_limit, jobs)
        stack.callback(workspace.close)
        try:
            yield workspace
        except Exception as error:
            duckdb = sys.modules.get("duckdb")
            if duckdb is None:
                raise
            # DuckDB reports Ctrl-C as an error of its own.
            if isinstance(error, duckdb.InterruptException) or str(error) == "Query interrupted":
                raise KeyboardInterrupt from None
            if isinstance(error, duckdb.Error):
                raise ValueError(first_line(error)) from error
            raise


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    with needs("cli"):
        from rich import console, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        transient=True,
    )

    def show(phase: str, done: int, total: int) -> None:
        if bar.tasks and bar.tasks[0].description != phase:
            bar.remove_task(bar.task_ids[0])
        task = bar.task_ids[0] if bar.tasks else bar.add_task(phase, total=None)
        bar.update(task, completed=done, total=total or None)

    with bar:
        yield show
