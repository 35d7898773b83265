"""Chunks taken one at a time, with their state in a temporary file."""

import errno
import math
import mmap
import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastproto._chunked.chunk import Chunk, Chunks, Result, even_bounds
from fastproto._memory import Table, file_behind, spell_bytes
from fastproto._progress import Crew
from fastproto._validation import check_label_array, check_label_shape

WORKING_BYTES = 280  # the most that any task holds for a row, besides its coordinates and label
CHUNK_BYTES = 6000  # that each chunk costs for as long as the job runs
MOST_ROWS = 2**20  # in a chunk, so that no step keeps Ctrl-C waiting
MOST_BYTES = 2**28  # likewise, for a chunk or whatever a step gathers


class Extent(NamedTuple):
    run: int
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]


class FileState:
    """Arrays in a file, mapped on request. Those written one after another share a mapping."""

    __slots__ = ("_ends", "_file", "_layout", "_maps")

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._layout: dict[str, Extent] = {}
        self._ends: dict[int, int] = {}  # of each run, by its start
        self._maps: dict[int, mmap.mmap] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._layout

    def __getitem__(self, name: str) -> NDArray:
        run, offset, dtype, shape = self._layout[name]
        if not all(shape):
            return np.empty(shape, dtype)
        if run not in self._maps:
            self._maps[run] = mmap.mmap(self._file.fileno(), self._ends[run] - run, offset=run)
        return np.ndarray(shape, dtype, self._maps[run], offset - run)

    def __setitem__(self, name: str, array: NDArray) -> None:
        if name not in self or self._layout[name][2:] != (array.dtype, array.shape):
            end = self._file.seek(0, os.SEEK_END)
            offset, page = end + -end % 64, end - end % mmap.ALLOCATIONGRANULARITY
            run = next((run for run in self._ends if self._ends[run] == end), page)
            self._layout[name] = Extent(run, offset, array.dtype, array.shape)
            if array.size:
                self._ends[run] = offset + array.nbytes
                self._maps.pop(run, None)
        self._file.seek(self._layout[name].offset)
        # Written, not mapped: a full disk is then an error, where a mapping would be a crash.
        self._file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        self._file.flush()

    def release(self) -> None:
        """Each mapping leaves memory with its last array."""
        self._maps.clear()


class Mailbox:
    """Lists of pieces in a file, read back across: every list's first piece, then its second."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._cursors: list[int] = []

    def post(self, pieces: list) -> None:
        self._cursors.append(self._file.tell())
        for piece in pieces:
            pickle.dump(piece, self._file, pickle.HIGHEST_PROTOCOL)

    def collect(self) -> list:
        pieces = []
        for index, cursor in enumerate(self._cursors):
            self._file.seek(cursor)
            pieces.append(pickle.load(self._file))
            self._cursors[index] = self._file.tell()
        return pieces


class Stream(Chunks):
    def __init__(self, table: Table, y: Any, crew: Crew, limit: int, file: IO[bytes]) -> None:
        # Half the limit is for a chunk, a quarter for what a step gathers, and one for threads.
        label_bytes = 3 * getattr(getattr(y, "dtype", None), "itemsize", 8)
        row_bytes = WORKING_BYTES + label_bytes + table.stored_bytes + 3 * table.seen_bytes
        _check_limit(limit, table.count, row_bytes)
        size = max(1, min(MOST_ROWS, min(MOST_BYTES, limit // 2) // row_bytes))
        crew = Crew(max(1, min(crew.threads, limit // 4 // table.thread_bytes)), crew.progress)
        super().__init__(even_bounds(table.count, -(-table.count // size)), table.metric, crew)
        self.room, self.point_bytes = min(MOST_BYTES, limit // 4), table.seen_bytes
        self._X, self._y = table.X, y
        self._states = [FileState(file) for _ in self.bounds[1:]]

    def ask(
        self,
        task: Callable[..., Result],
        *args: Any,
        rows: NDArray[np.int64] | None = None,
        phase: str | None = None,
    ) -> Iterator[Result]:
        for index, own in self._targets(rows):
            self._report(phase, index)
            yield self._run(index, task, *own, *args)
        self._report(phase, len(self._states))

    def update(
        self,
        task: Callable[..., None],
        *args: Any,
        rows: NDArray[np.int64] | None = None,
        phase: str | None = None,
    ) -> None:
        for _ in self.ask(task, *args, rows=rows, phase=phase):
            pass

    def exchange(
        self,
        send: Callable[[Chunk, int], list],
        settle: Callable[[list], list],
        receive: Callable[[Chunk, list], None],
        buckets: int,
        phase: str,
    ) -> None:
        count = len(self._states)
        with _temporary_file() as outward, _temporary_file() as homeward:
            pieces, replies = Mailbox(outward), Mailbox(homeward)
            for index in range(count):
                self.crew.report(phase, index, 2 * count + buckets)
                pieces.post(self._run(index, send, buckets))
            for bucket in range(buckets):
                self.crew.report(phase, count + bucket, 2 * count + buckets)
                replies.post(settle(pieces.collect()))
            for index in range(count):
                self._run(index, receive, replies.collect())
                self.crew.report(phase, count + buckets + index + 1, 2 * count + buckets)

    def _run(self, index: int, task: Callable[..., Result], *args: Any) -> Result:
        start, stop = self.bounds[index : index + 2].tolist()
        opened = []

        def read(source: Any) -> Any:
            opened.append(getattr(source, "iloc", source)[start:stop])
            return opened[-1]

        rows, labels = lambda: read(self._X), lambda: read(self._y)
        state = self._states[index]
        answer = task(
            Chunk(start, stop - start, rows, labels, self.metric, self.crew.quiet, state), *args
        )
        state.release()
        for part in opened:
            _unmap(part)
        return answer


@contextmanager
def stream(table: Table, y: Any, crew: Crew, limit: int) -> Iterator[Stream]:
    """The table as chunks, each small enough that the job stays within `limit` bytes."""
    y = y if hasattr(y, "shape") else check_label_array(y, table.count)
    check_label_shape(y.shape, table.count)
    try:
        with _temporary_file() as file:
            yield Stream(table, y, crew, limit, file)
    except OSError as error:
        if error.errno != errno.ENOSPC or error.filename is not None:
            raise
        advice = "streaming ran out of temporary space; set TMPDIR to a larger folder than"
        raise OSError(error.errno, advice, tempfile.gettempdir()) from error


def _temporary_file() -> IO[bytes]:
    return tempfile.TemporaryFile(prefix="fastproto-")


def _check_limit(limit: int, count: int, row_bytes: int) -> None:
    """A smaller limit makes more chunks, until their own upkeep would take over an eighth of it."""
    upkeep = math.isqrt(16 * count * row_bytes * CHUNK_BYTES)
    least = max(32 * row_bytes, min(upkeep, count * row_bytes // 128))
    if limit < least:
        raise MemoryError(
            f"streaming {count:,} rows needs at least {spell_bytes(least)}, but memory_limit is "
            f"{spell_bytes(limit)}: raise it"
        )


def _unmap(part: Any) -> None:
    """Hand a mapped file's pages back, so that they do not count as this process's memory."""
    pages = file_behind(part)
    if pages is None or not hasattr(mmap, "MADV_DONTNEED"):
        return
    origin = np.frombuffer(pages, np.uint8).ctypes.data
    low, high = (bound - origin for bound in np.lib.array_utils.byte_bounds(part))
    margin = 2**21  # the system maps pages around those that were touched
    low = max(0, low - margin) // mmap.PAGESIZE * mmap.PAGESIZE
    pages.madvise(mmap.MADV_DONTNEED, low, high + margin - low)
