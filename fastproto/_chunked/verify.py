"""Verifying a selection, a chunk at a time."""

from array import array

import numpy as np
from numpy.typing import NDArray

from fastproto._chunked.chunk import Chunk, Chunks
from fastproto._chunked.labels import label_chunks
from fastproto._chunked.nearest import (
    Prototypes,
    batch_size,
    fetch_prototypes,
    follow,
    offer,
    wrong_positions,
)
from fastproto._owners import misclassified


def verify_chunks(chunks: Chunks, kept: NDArray[np.int64]) -> NDArray[np.int64]:
    kept.sort()  # so that a batch comes from few chunks
    label_chunks(chunks)
    if len(kept) <= batch_size(chunks):
        (prototypes,) = fetch_prototypes(chunks, kept)
        answers = chunks.ask(_misclassified_by, prototypes, phase="verifying")
    else:
        chunks.update(_follow_all, phase="indexing")
        done = 0
        for prototypes in fetch_prototypes(chunks, kept):
            chunks.crew.report("verifying", done, len(kept))
            chunks.update(offer, prototypes)
            done += len(prototypes.rows)
        chunks.crew.report("verifying", done, done)
        answers = chunks.ask(_misclassified_so_far)
    wrong = array("q")  # grows in place, where joining the answers would hold them twice
    for rows in answers:
        wrong.frombytes(rows.tobytes())
    return np.frombuffer(wrong, np.int64)


def _misclassified_by(chunk: Chunk, prototypes: Prototypes) -> NDArray[np.int64]:
    codes = chunk.state["codes"]
    return chunk.offset + misclassified(
        prototypes.tree, prototypes.codes, chunk.rows, codes, chunk.crew
    )


def _follow_all(chunk: Chunk) -> None:
    follow(chunk, np.arange(chunk.count))


def _misclassified_so_far(chunk: Chunk) -> NDArray[np.int64]:
    return np.sort(chunk.state["places"][wrong_positions(chunk)]).astype(np.int64) + chunk.offset
