"""Wilson's editing on a cluster: every chunk searches every other, and keeps its rows' k best."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastproto._auto import best_tree
from fastproto._chunked.chunk import Chunk
from fastproto._chunked.cluster import Cluster
from fastproto._chunked.labels import label_chunks
from fastproto._chunked.outcome import fates_of, join
from fastproto._search import search_nearest
from fastproto._selection import Fate, Selection, informativeness_of
from fastproto._validation import check_k
from fastproto._voting import count_votes


class Voters(NamedTuple):
    """Each row's k nearest so far, by (key, row). A missing one has an infinite key."""

    keys: NDArray[np.float64]
    rows: NDArray[np.int32]
    codes: NDArray[np.int32]


def edit_chunks(chunks: Cluster, k: int) -> Selection:
    k = check_k(k, chunks.count - 1, "other rows")
    names = label_chunks(chunks)
    chunks.fold_pairs(_meet, _vote, k, phase="editing")
    spared = sum(chunks.ask(_count_upheld, len(names)), np.zeros(len(names), np.int64)) == 0
    chunks.update(_drop, spared)
    fates = join(chunks, chunks.ask(fates_of), np.uint8)
    kept = np.flatnonzero(fates == Fate.KEPT)
    informativeness = informativeness_of(chunks.count, len(kept), len(names))
    spared_classes = tuple(names[spared].tolist())
    return Selection(
        "wilson", chunks.metric, kept, informativeness, spared_classes, (), _fates=fates
    )


def _meet(chunk: Chunk, other: Chunk, best: Voters | None, k: int) -> Voters:
    """The first meeting is with itself. Later ones want only rows as near as the k-th best."""
    tree = best_tree(other.rows, chunk.crew)
    limits = None if best is None else best.keys[:, -1].copy()
    found = search_nearest(tree, chunk.rows, k, chunk.crew, leave_out=best is None, limits=limits)
    rows = (found.ids + other.offset).astype(np.int32)
    new = Voters(found.values, rows, other.state["codes"][found.ids])
    if best is None:
        return new
    some = np.flatnonzero(found.ids[:, 0] >= 0)

    def both(old: NDArray, new: NDArray) -> NDArray:
        return np.hstack([old[some], new[some]])

    def merged(old: NDArray, new: NDArray) -> NDArray:
        column = old.copy()
        column[some] = np.take_along_axis(both(old, new), order, axis=1)
        return column

    order = np.lexsort((both(best.rows, new.rows), both(best.keys, new.keys)))[:, :k]
    return Voters(
        merged(best.keys, new.keys), merged(best.rows, new.rows), merged(best.codes, new.codes)
    )


def _vote(chunk: Chunk, results: list[Voters]) -> None:
    codes = results[0].codes
    voters = np.arange(codes.size).reshape(codes.shape)
    winners = count_votes(voters, codes.ravel(), int(codes.max()) + 1, chunk.crew)
    chunk.state["upheld"] = winners == chunk.state["codes"]


def _count_upheld(chunk: Chunk, classes: int) -> NDArray[np.int64]:
    return np.bincount(chunk.state["codes"][chunk.state["upheld"]], minlength=classes)


def _drop(chunk: Chunk, spared: NDArray[np.bool_]) -> None:
    kept = chunk.state["upheld"] | spared[chunk.state["codes"]]
    chunk.state["fates"] = np.where(kept, Fate.KEPT, Fate.NOISE).astype(np.uint8)
