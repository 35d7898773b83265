"""Chunks that live on Dask's workers.

Every update is a task that depends on the one before, and its arguments are part of the graph. So
when a worker dies, Dask rebuilds its chunks and their state by running those tasks again.
"""

import threading
import uuid
import warnings
from collections.abc import Callable, Iterator
from operator import getitem
from typing import Any

import numpy as np
from distributed import Client, Future
from numpy.typing import NDArray

from fastproto._chunked.chunk import Chunk, Chunks, Result
from fastproto._progress import Crew

ROOM = 2**28
ANSWERS_AT_ONCE = 64


class Resident:
    """A chunk's rows and labels, its state after some update, or an update's arguments.

    It is opaque to Dask, which would otherwise search containers for futures and rebuild them.
    """

    def __init__(self, content: Any, earlier: "Resident | None" = None) -> None:
        self.content = content
        self.lock: threading.Lock = earlier.lock if earlier else threading.Lock()
        self.cache: dict[str, Any] = earlier.cache if earlier else {}  # never sent

    def __sizeof__(self) -> int:
        parts = self.content.values() if isinstance(self.content, dict) else self.content
        return 64 + sum(getattr(part, "nbytes", 64) for part in parts)

    def __reduce__(self) -> tuple:
        if not isinstance(self.content, dict):
            return Resident, (self.content,)
        with self.lock:  # a later update may be writing into these arrays
            return _copied, (_copied(self.content).content,)


def _copied(state: dict[str, NDArray]) -> Resident:
    """Also on arrival, as arrays off the wire may be read-only or unaligned."""
    return Resident({name: array.copy() for name, array in state.items()})


def _chunk(data: Resident, state: Resident) -> Chunk:
    offset, array, labels, metric = data.content
    return Chunk(
        offset,
        len(array),
        lambda: array,
        lambda: labels,
        metric,
        Crew(),
        state.content,
        state.cache,
    )


def _ask(task: Callable, data: Resident, state: Resident | None, *args: Resident) -> Any:
    chunk = _chunk(data, state or Resident({}))
    return task(chunk, *(value for some in args for value in some.content))


def _update(task: Callable, data: Resident, state: Resident | None, *args: Resident) -> Resident:
    new = Resident({}) if state is None else Resident(dict(state.content), state)
    with new.lock:
        _ask(task, data, new, *args)
    return new


def _receive(task: Callable, data: Resident, state: Resident, *replies: Any) -> Resident:
    return _update(task, data, state, Resident((list(replies),)))


def _settle(task: Callable, *pieces: Any) -> list:
    return task(list(pieces))


def _meet(task: Callable, *given: Any) -> Any:
    so_far, data, state, other_data, other_state, args = given
    mine, other = _chunk(data, state), _chunk(other_data, other_state)
    return task(mine, other, so_far, *args.content)


def _same(value: Resident) -> Resident:
    return value


def _nothing(_: object) -> None:
    pass


def _key(name: str) -> str:
    return f"{name.strip('_')}-{uuid.uuid4().hex}"


class Cluster(Chunks):
    """`load(start, stop)` gives the function and arguments that make a chunk's `Resident`."""

    def __init__(
        self,
        client: Client,
        homes: list[str],
        bounds: NDArray[np.int64],
        load: Callable[[int, int], tuple],
        point_bytes: int,
        metric: str,
        crew: Crew,
    ) -> None:
        super().__init__(bounds, metric, crew)
        self.room, self.point_bytes = ROOM, point_bytes
        self._client, self._homes = client, homes
        ranges = zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True)
        self._data = [self._submit(i, "load", *load(*span)) for i, span in enumerate(ranges)]
        self._states: list[Future | None] = [None] * len(self._data)

    def ask(
        self,
        task: Callable[..., Result],
        *args: Any,
        rows: NDArray[np.int64] | None = None,
        phase: str | None = None,
    ) -> Iterator[Result]:
        return self._answers(self._each(_ask, task, args, rows), phase)

    def update(
        self,
        task: Callable[..., None],
        *args: Any,
        rows: NDArray[np.int64] | None = None,
        phase: str | None = None,
    ) -> None:
        """Without a phase it does not wait: the next question follows in the same round trip."""
        for index, state in self._each(_update, task, args, rows).items():
            self._states[index] = state
        if phase is not None:
            self._wait(phase)

    def exchange(
        self,
        send: Callable[[Chunk, int], list],
        settle: Callable[[list], list],
        receive: Callable[[Chunk, list], None],
        buckets: int,
        phase: str,
    ) -> None:
        buckets = max(buckets, min(len(set(self._homes)), 8))
        sent = self._each(_ask, send, (buckets,), None)
        settled = []
        for bucket in range(buckets):
            pieces = [self._submit(i, "piece", getitem, sent[i], bucket) for i in sent]
            settled.append(self._submit(bucket, settle.__name__, _settle, settle, *pieces))
        for i in sent:
            replies = [self._submit(b, "reply", getitem, settled[b], i) for b in range(buckets)]
            self._states[i] = self._submit(
                i, receive.__name__, _receive, receive, *self._parts(i), *replies
            )
        del sent, settled, pieces, replies  # so that the workers can drop them once used
        self._wait(phase)

    def fold_pairs(
        self, task: Callable, finish: Callable[[Chunk, Any], None], *args: Any, phase: str
    ) -> None:
        """Each chunk meets itself, then every other: `task(chunk, other, so_far, *args)`.

        `finish` is an update that is given the last result.
        """
        count, shared = len(self._data), self._share(args)
        folds: list[Any] = [None] * count
        for step in range(count):
            self.crew.report(phase, step, count)
            # At most two steps are in flight, so a worker holds few chunks besides its own.
            earlier = [
                self._submit(i, "wait", _nothing, fold) for i, fold in enumerate(folds) if step
            ]
            for i in range(count):
                others = self._parts((i + step) % count)
                folds[i] = self._submit(
                    i, task.__name__, _meet, task, folds[i], *self._parts(i), *others, shared
                )
            self._client.gather(earlier)
        self._states = [
            self._submit(i, finish.__name__, _receive, finish, *self._parts(i), fold)
            for i, fold in enumerate(folds)
        ]
        self._wait(None)
        self.crew.report(phase, count, count)

    def close(self) -> None:
        """Let the workers drop the chunks, even while a traceback keeps this object."""
        self._data, self._states = [], []

    def _parts(self, index: int) -> tuple[Future, Future | None]:
        return self._data[index], self._states[index]

    def _submit(self, index: int, name: str, function: Callable, *args: Any) -> Future:
        return self._client.submit(
            function,
            *args,
            key=_key(name),
            workers=[self._homes[index % len(self._homes)]],
            allow_other_workers=True,
        )

    def _share(self, args: tuple) -> Resident | Future:
        """Large arguments go out once, as a task: scattered data would die with its worker."""
        shared = Resident(args)
        if shared.__sizeof__() * len(self._data) < 2**17:
            return shared
        with warnings.catch_warnings():  # Dask's advice is to scatter
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._submit(0, "share", _same, shared)

    def _each(
        self, runner: Callable, task: Callable, args: tuple, rows: NDArray[np.int64] | None
    ) -> dict[int, Future]:
        """One graph for them all, as each costs milliseconds. Dask runs them beside their data."""
        shared, targets = self._share(args), dict(self._targets(rows))
        if not targets:
            return {}
        calls = [(task, *self._parts(i), Resident(own), shared) for i, own in targets.items()]
        keys = [_key(task.__name__) for _ in calls]
        futures = self._client.map(runner, *zip(*calls, strict=True), key=keys)
        return dict(zip(targets, futures, strict=True))

    def _answers(self, futures: dict[int, Future], phase: str | None) -> Iterator:
        """In order, so that of several bad rows the first is named."""
        indices = list(futures)
        size = len(self._homes) if phase and self.crew.progress else ANSWERS_AT_ONCE
        for first in range(0, len(indices), size):
            self._report(phase, indices[first])
            some = [futures.pop(index) for index in indices[first : first + size]]
            try:
                answers = self._client.gather(some)
            except (ValueError, TypeError):
                answers = [future.result() for future in some]
            yield from answers
        self._report(phase, len(self._data))

    def _wait(self, phase: str | None) -> None:
        done = {i: self._submit(i, "wait", _nothing, state) for i, state in enumerate(self._states)}
        for _ in self._answers(done, phase):
            pass
