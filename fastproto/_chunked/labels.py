"""Checking each chunk, and numbering the classes by their first row in the whole."""

import numpy as np
from numpy.typing import NDArray

from fastproto._chunked.chunk import Chunk, Chunks
from fastproto._labels import check_class_count, number_by_appearance
from fastproto._validation import check_label_array, check_rows


def label_chunks(chunks: Chunks) -> NDArray:
    """Give each chunk its "codes", and return each class's label."""
    chunks.update(_check, phase="checking")
    names = None
    for found in chunks.ask(_distinct_labels):
        names = found if names is None else np.concatenate([names, found])
        names = names[number_by_appearance(names)[1]]
    assert names is not None
    check_class_count(names)
    chunks.update(_renumber, names)
    return names


def _check(chunk: Chunk) -> None:
    rows = check_rows(chunk.array, chunk.metric, chunk.crew, offset=chunk.offset)
    if rows.norms is not None:
        chunk.state["norms"] = rows.norms
    labels = check_label_array(chunk.read_labels(), chunk.count, offset=chunk.offset)
    chunk.state["codes"], chunk.state["first labels"] = number_by_appearance(labels)


def _distinct_labels(chunk: Chunk) -> NDArray:
    return np.asarray(chunk.read_labels()).reshape(-1)[chunk.state["first labels"]]


def _renumber(chunk: Chunk, names: NDArray) -> None:
    codes, _ = number_by_appearance(np.concatenate([names, _distinct_labels(chunk)]))
    chunk.state["codes"] = codes[len(names) :][chunk.state["codes"]]
