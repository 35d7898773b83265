"""A chunk of rows, and what is asked of whatever holds the chunks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastproto._kernels import kernels
from fastproto._progress import Crew
from fastproto._validation import METRICS, check_array

Result = TypeVar("Result")


class State(Protocol):
    """Named arrays that outlive a task."""

    def __contains__(self, name: str, /) -> bool: ...
    def __getitem__(self, name: str, /) -> NDArray: ...
    def __setitem__(self, name: str, array: NDArray, /) -> None: ...


@dataclass
class Chunk:
    """A *place* is a row's number within its chunk; its row number is `offset` more."""

    offset: int
    count: int
    read_rows: Callable[[], Any]
    read_labels: Callable[[], Any]
    metric: str
    crew: Crew
    state: State
    cache: dict[str, Any] | None = None  # where chunks stay in memory; it may be emptied

    @cached_property
    def array(self) -> NDArray:
        return check_array(self.read_rows(), offset=self.offset)

    @cached_property
    def rows(self) -> "kernels.Rows":
        norms = self.state["norms"] if self.metric == "cosine" else None
        return kernels.Rows(self.array, METRICS[self.metric], norms)

    def points(self, places: NDArray[np.integer]) -> NDArray:
        """A copy of some rows as the metric sees them, in their own type unless it scales them."""
        if self.metric == "cosine":
            return self.rows.take(places).read(0, len(places))
        return self.array[places]


class Chunks(ABC):
    """Runs tasks on the chunks of one data set. A task's first argument is the chunk.

    With `rows` (ascending), a task runs only where some lie, and is given their places next.
    """

    def __init__(self, bounds: NDArray[np.int64], metric: str, crew: Crew) -> None:
        self.bounds, self.metric, self.crew = bounds, metric, crew
        self.count = int(bounds[-1])

    room: int  # the bytes that one step may gather: prototypes, candidates or a bucket
    point_bytes: int  # of one row's coordinates

    @abstractmethod
    def ask(
        self,
        task: Callable[..., Result],
        *args: Any,
        rows: NDArray[np.int64] | None = None,
        phase: str | None = None,
    ) -> Iterator[Result]:
        """The answers, in row order, of a task that leaves the state alone."""

    @abstractmethod
    def update(
        self,
        task: Callable[..., None],
        *args: Any,
        rows: NDArray[np.int64] | None = None,
        phase: str | None = None,
    ) -> None:
        """Run a task that replaces arrays of the state.

        It may write into one only if running it again, even after later tasks, changes nothing.
        """

    @abstractmethod
    def exchange(
        self,
        send: Callable[[Chunk, int], list],
        settle: Callable[[list], list],
        receive: Callable[[Chunk, list], None],
        buckets: int,
        phase: str,
    ) -> None:
        """Each chunk sends a piece to each bucket, which replies to each chunk's update."""

    def pieces_for(self, size: int) -> int:
        """How many steps it takes to gather `size` bytes."""
        return max(1, -(-size // self.room))

    def _targets(self, rows: NDArray[np.int64] | None) -> Iterator[tuple[int, tuple]]:
        """The chunks that a task runs on, each with the arguments that are its alone."""
        if rows is None:
            yield from ((index, ()) for index in range(len(self.bounds) - 1))
            return
        cuts = np.searchsorted(rows, self.bounds)
        for index in np.flatnonzero(np.diff(cuts)).tolist():
            yield index, (rows[cuts[index] : cuts[index + 1]] - self.bounds[index],)

    def _report(self, phase: str | None, chunks_done: int) -> None:
        if phase is not None:
            self.crew.report(phase, int(self.bounds[chunks_done]), self.count)


def even_bounds(count: int, chunks: int) -> NDArray[np.int64]:
    chunks = min(count, chunks)
    return np.arange(chunks + 1) * count // chunks
