"""Each row's nearest prototype, kept up to date as prototypes arrive.

There can be thousands of rounds, so a round must not visit every row. A chunk's rows are dealt
into *cells*, each to its nearest centre, and a *position* is a row's rank in that order. A row x
can be taken only by a prototype within its *span* of its centre M: D(M, x) plus the distance to its
nearest so far. That is rule two, and a cell's largest span gives rule one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fastproto._auto import best_tree
from fastproto._chunked.chunk import Chunk, Chunks
from fastproto._kernels import kernels
from fastproto._owners import nearest_prototypes
from fastproto._progress import Crew
from fastproto._risk import lengths_of
from fastproto._search import search_nearest
from fastproto._tree import SCREENED_WIDTH
from fastproto._validation import METRICS, check_rows

CELL_ROWS = 128
MOST_WIDE_CELLS = 64  # where no tree prunes, each centre costs as much as a prototype
PROTOTYPE_BYTES = 128  # of memory, besides three copies of its coordinates
SLACK, UNDERFLOW = 1 + 2**-27, 1e-149  # cover the rounding of three lengths; see metrics.pyx

CELL = np.dtype([("start", "i8"), ("size", "i8"), ("span", "f8"), ("wrong", "i8")])


@dataclass
class Prototypes:
    """Some rows, ascending, with all that another chunk needs to know of them."""

    rows: NDArray[np.int64]
    codes: NDArray[np.int32]
    points: NDArray
    metric: str

    @cached_property
    def tree(self) -> "kernels.Tree":
        tags = self.codes.copy()  # off the wire, they may be unaligned
        return best_tree(check_rows(self.points, self.metric, Crew()), Crew(), tags=tags)

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + self.codes.nbytes + self.points.nbytes

    def __reduce__(self) -> tuple:
        return Prototypes, (self.rows, self.codes, self.points, self.metric)


def batch_size(chunks: Chunks) -> int:
    """How many prototypes may be in memory together."""
    return max(1, chunks.room // (PROTOTYPE_BYTES + 3 * chunks.point_bytes))


def fetch_prototypes(chunks: Chunks, rows: NDArray[np.int64]) -> Iterator[Prototypes]:
    """The rows, in as few batches as fit."""
    size = batch_size(chunks)
    for start in range(0, len(rows), size):
        some = np.sort(rows[start : start + size])
        codes, points = map(np.concatenate, zip(*chunks.ask(_fetch, rows=some), strict=True))
        yield Prototypes(some, codes, points, chunks.metric)


def _fetch(chunk: Chunk, places: NDArray[np.int64]) -> tuple[NDArray[np.int32], NDArray]:
    return chunk.state["codes"][places], chunk.array[places]


def make_cells(chunk: Chunk, places: NDArray[np.int64]) -> None:
    """Begin to follow the rows at these places. With no prototype yet, all are misclassified."""
    state, count, rows = chunk.state, len(places), chunk.rows.take(places)
    if not count:
        state["cells"] = np.zeros(0, CELL)
        return
    narrow = rows.width < SCREENED_WIDTH
    wanted = min(-(-count // CELL_ROWS), 2**16 if narrow else MOST_WIDE_CELLS)
    centres = rows.take(np.random.default_rng(0).choice(count, wanted, replace=False))
    found = search_nearest(best_tree(centres, chunk.crew), rows, 1, chunk.crew)
    homes = found.ids[:, 0].astype(np.uint16)
    order, sizes = np.argsort(homes, kind="stable"), np.bincount(homes)
    used = np.flatnonzero(sizes)
    cells = np.zeros(len(used), CELL)
    cells["size"] = cells["wrong"] = sizes[used]
    cells["start"], cells["span"] = np.cumsum(cells["size"]) - cells["size"], np.inf
    places = places[order]
    state["cells"], state["centres"] = cells, centres.take(used).read(0, len(used))
    state["places"], state["classes"] = places.astype(np.int32), state["codes"][places]
    state["rings"] = lengths_of(rows, found.values[order, 0])
    state["keys"], state["owners"] = np.full(count, np.inf), np.full(count, -1, np.int32)
    state["wrong"] = np.ones(count, bool)
    if narrow:  # a copy is cheap, and puts a cell on one page instead of a page a row
        state["points"] = chunk.array[places]


def points_at(chunk: Chunk, positions: NDArray[np.int64]) -> NDArray:
    if "points" in chunk.state:
        return chunk.state["points"].take(positions, axis=0)
    return chunk.array[chunk.state["places"][positions]]


def _rows_at(chunk: Chunk, positions: NDArray[np.int64]) -> "kernels.Rows":
    if "points" in chunk.state:
        return check_rows(points_at(chunk, positions), chunk.metric, chunk.crew)
    return chunk.rows.take(chunk.state["places"][positions])


def _positions_in(cells: NDArray) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The cells' positions end to end, and where each cell's begin among them."""
    ends = np.cumsum(cells["size"])
    begins = ends - cells["size"]
    return np.arange(ends[-1]) + np.repeat(cells["start"] - begins, cells["size"]), begins


def offer(chunk: Chunk, new: Prototypes) -> None:
    """Give each row its nearest prototype. Of equals a foreign one wins, then the lowest row."""
    state, cells = chunk.state, chunk.state["cells"]
    if not len(cells):
        return
    centres = kernels.Rows(state["centres"], METRICS[chunk.metric])
    gaps = lengths_of(centres, search_nearest(new.tree, centres, 1, chunk.crew).values[:, 0])
    gaps = gaps / SLACK - UNDERFLOW
    near = np.flatnonzero(gaps <= cells["span"])
    if not len(near):
        return
    positions, begins = _positions_in(cells[near])
    keys, owners, wrong = state["keys"], state["owners"], state["wrong"]
    rings, best = state["rings"][positions], keys[positions]
    spans = rings + lengths_of(centres, best)
    exposed = np.flatnonzero(np.repeat(gaps[near], cells["size"][near]) <= spans)
    at, best = positions[exposed], best[exposed]
    if not len(at):
        return

    codes, rows = state["classes"][at], _rows_at(chunk, at)
    key, nearest = nearest_prototypes(new.tree, new.codes, rows, codes, chunk.crew, best)
    owner, foreign = new.rows[nearest], new.codes[nearest] != codes
    taken = key < best
    tied = np.flatnonzero(key == best)
    taken[tied] = np.where(
        foreign[tied] == wrong[at[tied]], owner[tied] < owners[at[tied]], foreign[tied]
    )
    changed = np.flatnonzero(taken)
    at, key, exposed = at[changed], key[changed], exposed[changed]
    keys[at], owners[at], wrong[at] = key, owner[changed], foreign[changed]

    spans[exposed] = rings[exposed] + lengths_of(centres, key)
    cells["span"][near] = np.maximum.reduceat(spans, begins)
    cells["wrong"][near] = np.add.reduceat(wrong[positions], begins, dtype=np.int64)


def wrong_positions(chunk: Chunk) -> NDArray[np.int64]:
    cells = chunk.state["cells"]
    cells = cells[cells["wrong"] > 0]
    if not len(cells):
        return np.empty(0, np.int64)
    positions, _ = _positions_in(cells)
    return positions[chunk.state["wrong"][positions]]
