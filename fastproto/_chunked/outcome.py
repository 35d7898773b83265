"""Gathering each row's fate for a Selection, in temporary files if they are large."""

import tempfile
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastproto._chunked.chunk import Chunk, Chunks
from fastproto._chunked.duplicates import standing_rows
from fastproto._selection import Fate


def collect_fates(
    chunks: Chunks, kept: NDArray[np.int64]
) -> tuple[NDArray[np.uint8], NDArray[np.int64] | None]:
    """Each row's fate; and its standing row, unless each stands for itself."""
    size = chunks.room // 16
    for start in range(0, len(kept), size):
        chunks.update(_keep, rows=np.sort(kept[start : start + size]))
    fates = join(chunks, chunks.ask(fates_of), np.uint8)
    if not any(chunks.ask(_has_duplicates)):
        return fates, None
    return fates, join(chunks, _expand(chunks, chunks.ask(_moved_rows)), np.int64)


def join(chunks: Chunks, parts: Iterable[NDArray], dtype: DTypeLike) -> NDArray:
    """One value a row. A large array maps a file that goes when the array does."""
    if 4 * chunks.count * np.dtype(dtype).itemsize <= chunks.room:
        return np.concatenate(list(parts))
    with tempfile.TemporaryFile(prefix="fastproto-") as file:
        for part in parts:
            file.write(part.data)
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r"))


def fates_of(chunk: Chunk) -> NDArray[np.uint8]:
    return chunk.state["fates"].copy()


def _keep(chunk: Chunk, places: NDArray[np.int64]) -> None:
    fates = fates_of(chunk)
    fates[places] = Fate.KEPT
    chunk.state["fates"] = fates


def _has_duplicates(chunk: Chunk) -> bool:
    return "standing" in chunk.state


def _moved_rows(chunk: Chunk) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    suspects = chunk.state["suspects"].copy()
    return suspects, standing_rows(chunk)[suspects]


def _expand(chunks: Chunks, answers: Iterable[tuple[NDArray, NDArray]]) -> Iterator[NDArray]:
    for index, (places, rows) in enumerate(answers):
        standing = np.arange(chunks.bounds[index], chunks.bounds[index + 1])
        standing[places] = rows
        yield standing
