"""From Dask's arrays and DataFrames, however they are partitioned, to equal chunks."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import dask.array as da
import numpy as np
from dask.base import is_dask_collection
from distributed import Client, Future
from numpy.typing import NDArray

from fastproto._chunked.chunk import even_bounds
from fastproto._chunked.cluster import Cluster, Resident
from fastproto._progress import Crew
from fastproto._validation import check_array, check_label_array, check_label_shape, check_shape

CHUNK_BYTES = 2**29  # of rows and their state
STATE_BYTES = 100  # a row


class Partitions:
    """A collection's partitions, computed on the workers, and the rows that each holds."""

    def __init__(self, client: Client, futures: list[Future]) -> None:
        self.futures = futures
        shapes = client.gather(client.map(np.shape, self.futures, pure=False))
        self.bounds = np.cumsum([0, *(shape[0] for shape in shapes)])
        self.shape = (int(self.bounds[-1]), *max(shapes)[1:])

    def spanning(self, start: int, stop: int) -> tuple[list[Future], list[tuple[int, int]]]:
        """The partitions that hold rows start:stop, and the part of each."""
        cuts = np.clip(self.bounds, start, stop)
        used = np.flatnonzero(np.diff(cuts))
        firsts, lasts = cuts[used] - self.bounds[used], cuts[used + 1] - self.bounds[used]
        parts = list(zip(firsts.tolist(), lasts.tolist(), strict=True))
        return [self.futures[index] for index in used], parts


@contextmanager
def spread(X: Any, y: Any, metric: str, crew: Crew, client: Client | None) -> Iterator[Cluster]:
    """The rows and labels as chunks on the workers, an equal share for each thread."""
    client = client or _current_client()
    if not is_dask_collection(X):
        raise TypeError(f"X must be a Dask array or DataFrame, not {type(X).__name__}")
    if X.ndim != 2:
        raise ValueError(f"X must be 2-d (rows by columns), but it is {X.ndim}-d")
    X, y = _split_label(X, y)
    crew.report("loading", 0, 1)
    if not client.nthreads():
        client.wait_for_workers(1)
    if not is_dask_collection(y):
        y = check_label_array(y, len(y))
        y = da.from_array(y, chunks=2**20, name=False)
    rows, labels = _compute(client, X, y)
    count, width = rows.shape
    check_shape(count, width)
    check_label_shape(labels.shape, count)
    crew.report("loading", 1, 1)

    def load(start: int, stop: int) -> tuple:
        (blocks, parts), (label_blocks, label_parts) = (
            some.spanning(start, stop) for some in (rows, labels)
        )
        return _load, Resident((start, metric, parts, label_parts)), *blocks, *label_blocks

    threads = client.nthreads()
    homes = [
        worker for i in range(max(threads.values())) for worker in threads if i < threads[worker]
    ]
    point_bytes = width * (
        X.dtype.itemsize if isinstance(X, da.Array) and metric != "cosine" else 8
    )
    each = -(-count * (point_bytes + width + STATE_BYTES) // (CHUNK_BYTES * len(homes)))
    bounds = even_bounds(count, each * len(homes))
    with closing(Cluster(client, homes, bounds, load, point_bytes, metric, crew)) as chunks:
        rows.futures, labels.futures = [], []  # the workers drop them once they are chunks
        yield chunks


def _compute(client: Client, X: Any, y: Any) -> tuple[Partitions, Partitions]:
    """In one graph, unoptimised: else a shuffle behind both could run twice, in two orders."""
    blocks = []
    for some in (X, y):
        if isinstance(some, da.Array):
            some = some.rechunk(dict.fromkeys(range(1, some.ndim), -1))
        blocks.append(list(getattr(parts := some.to_delayed(optimize_graph=False), "flat", parts)))
    futures, cut = client.compute(blocks[0] + blocks[1]), len(blocks[0])
    return Partitions(client, futures[:cut]), Partitions(client, futures[cut:])


def _current_client() -> Client:
    try:
        return Client.current()
    except ValueError as error:
        raise ValueError(
            "there is no Dask client: start a dask.distributed.Client, or pass one as client="
        ) from error


def _split_label(X: Any, y: Any) -> tuple[Any, Any]:
    """`y` may name one of a DataFrame's columns."""
    if not isinstance(y, str):
        return X, y
    if y not in (columns := list(getattr(X, "columns", ()))):
        raise ValueError(f"y={y!r} is not a column of X, whose columns are {columns!r:.200}")
    return X.drop(columns=y), X[y]


def _load(plan: Resident, *blocks: Any) -> Resident:
    start, metric, parts, label_parts = plan.content
    arrays: list[NDArray] = []
    labels: list[NDArray] = []
    for block, (first, last) in zip(blocks, parts, strict=False):
        offset = start + sum(map(len, arrays))
        arrays.append(check_array(getattr(block, "iloc", block)[first:last], offset=offset))
    for block, (first, last) in zip(blocks[len(parts) :], label_parts, strict=True):
        offset, part = start + sum(map(len, labels)), getattr(block, "iloc", block)[first:last]
        labels.append(check_label_array(part, last - first, offset=offset))
    return Resident((start, _joined(arrays), _joined(labels), metric))


def _joined(parts: list[NDArray]) -> NDArray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
