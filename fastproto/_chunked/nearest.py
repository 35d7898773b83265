"""Each row's nearest prototype, kept up to date as prototypes arrive.

Each row has the key and the *claim* of that prototype (see claims.pyx), held by *position*.
Narrow data can take thousands of rounds, which must not each visit every row: there,
positions are those of a box tree, kept with the state, and each prototype finds the rows that it
takes. On wide data each row searches the new prototypes; where a chunk stays in memory, its own
tree first rules out the rows that a few prototypes cannot take.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from fastproto._auto import best_tree
from fastproto._chunked.chunk import Chunk, Chunks
from fastproto._kernels import kernels
from fastproto._owners import nearest_prototypes
from fastproto._parallel import run_ranges
from fastproto._progress import Crew
from fastproto._search import search_reached
from fastproto._tree import build_tree
from fastproto._validation import METRICS

PROTOTYPE_BYTES = 160  # of memory, besides three copies of its coordinates
FEW_PROTOTYPES = 2048  # screening against these costs about what starting a row's search does
HITS_PER_ROW = 2
BOXES_WIDTH = 8  # up to here, a chunk keeps its rows in a k-d tree for the prototypes to descend


@dataclass
class Prototypes:
    """Some rows, ascending, with all that another chunk needs to know of them."""

    rows: NDArray[np.int64]
    codes: NDArray[np.int32]
    points: NDArray  # as the metric sees them
    metric: str

    @cached_property
    def tree(self) -> "kernels.Tree":
        tags = self.codes.copy()  # off the wire, they may be unaligned
        return best_tree(kernels.Rows(self.points, METRICS[self.metric]), Crew(), tags=tags)

    @cached_property
    def shuffled(self) -> tuple["kernels.Rows", NDArray[np.int32], NDArray[np.int32]]:
        """In sorted order, each prototype could take over most rows from the one before."""
        order = np.random.default_rng(0).permutation(len(self.rows))
        points = kernels.Rows(self.points[order], METRICS[self.metric])
        return points, self.rows[order].astype(np.int32), self.codes[order]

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
    return chunk.state["codes"][places], chunk.points(places)


def points_at(chunk: Chunk, positions: NDArray[np.int64]) -> NDArray:
    if "columns" in chunk.state:
        return np.ascontiguousarray(chunk.state["columns"][:, positions].T)
    return chunk.points(chunk.state["places"][positions])


def follow(chunk: Chunk, places: NDArray[np.int64]) -> None:
    """Begin to follow the rows at these places. With no prototype yet, all are misclassified."""
    state, count = chunk.state, len(places)
    padding = 0
    if count and chunk.rows.width <= BOXES_WIDTH:
        tree = build_tree(chunk.rows.take(places), "kd_tree", chunk.crew, twins=False)
        for name, array in kernels.box_arrays(tree).items():
            state[name] = array
        places, padding = places[tree.ids], state["columns"].shape[1] - count
    state["places"] = places.astype(np.int32)
    state["classes"] = np.pad(state["codes"][places], (0, padding))
    state["keys"] = np.full(count + padding, np.inf)
    state["claims"] = np.pad(np.full(count, -1, np.int32), (0, padding))


def offer(chunk: Chunk, new: Prototypes) -> None:
    if "columns" in chunk.state:
        task = partial(kernels.offer_stored, chunk.state, *new.shuffled)
        run_ranges(task, len(new.rows), 1, seconds_each=1e-7, grain=64)
    elif len(chunk.state["places"]):
        _search_from(chunk, _exposed(chunk, new), new)


def _exposed(chunk: Chunk, new: Prototypes) -> NDArray[np.int64]:
    """Positions that include all those that a new prototype may take."""
    keys = chunk.state["keys"]
    if chunk.cache is None or len(new.rows) > FEW_PROTOTYPES or keys[0] == np.inf:
        return np.arange(len(keys))
    if "reach" not in chunk.cache:
        rows = chunk.rows.take(chunk.state["places"])
        chunk.cache["reach"] = kernels.Reach(best_tree(rows, chunk.crew, twins=False))
    reach, most = chunk.cache["reach"], HITS_PER_ROW * len(keys) // len(new.rows) + 256
    reach.assign(keys[reach.tree.ids])
    search, pieces = search_reached(reach, new.shuffled[0], chunk.crew, most=most)
    if search.gave_up:
        return np.arange(len(keys))
    cursors, total = np.cumsum(search.counts) - search.counts, search.counts.sum()
    found, hits = np.empty(total), np.empty(total, np.int64)
    for piece in pieces:
        piece.unload(cursors, found, hits)
    exposed = np.zeros(len(keys), bool)
    exposed[reach.tree.ids[hits]] = True
    return np.flatnonzero(exposed)


def _search_from(chunk: Chunk, at: NDArray[np.int64], new: Prototypes) -> None:
    if not len(at):
        return
    keys, claims = chunk.state["keys"], chunk.state["claims"]
    rows, codes = chunk.rows.take(chunk.state["places"][at]), chunk.state["classes"][at]
    key, nearest = nearest_prototypes(new.tree, new.codes, rows, codes, chunk.crew, keys[at])
    found = np.flatnonzero(nearest >= 0)
    at, key, codes, nearest = at[found], key[found], codes[found], nearest[found]
    claim = new.rows[nearest] + kernels.FOREIGN_CLAIM * (new.codes[nearest] != codes)
    taken = (key < keys[at]) | (claim < claims[at])
    keys[at[taken]], claims[at[taken]] = key[taken], claim[taken]


def wrong_positions(chunk: Chunk) -> NDArray[np.int64]:
    return np.flatnonzero(chunk.state["claims"] < 0)
