"""NumPy files: a matrix whose columns are called x0, x1 and so on, and vectors beside it."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastproto.cli.batches import batches
from fastproto.cli.source import Column, Kind, Labels, Rows, Source, listing
from fastproto.cli.workspace import Workspace


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """An archive's arrays, or a .npy file's, memory-mapped, under the name X."""
    try:
        loaded = np.load(path, mmap_mode="r")
        if isinstance(loaded, np.ndarray):
            return {"X": loaded}
        with loaded:
            return {key: np.asarray(loaded[key]) for key in loaded}
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if "object" in str(error).lower().partition("pickled")[0]:
            raise ValueError(
                f"{path} holds Python objects, which are unsafe to load. "
                "Save numbers, or text converted with .astype(str)."
            ) from None
        raise ValueError(f"{path} is not a NumPy file, or is damaged.") from None


def load_vector(path: Path) -> NDArray[Any]:
    vector = load_arrays(path).get("X", np.empty(()))
    if not _is_vector(vector):
        raise ValueError(f"{path} must hold one value a row, not an array of shape {vector.shape}.")
    return vector.reshape(-1)


def labels_of(vector: NDArray[Any]) -> Labels:
    return Labels.tidied(*np.unique(vector.reshape(-1), return_inverse=True))


def _is_vector(array: NDArray[Any]) -> bool:
    return array.ndim > 0 and array.shape[1:] in ((), (1,)) and array.dtype.kind in "biufUS"


class ArrayFile(Source):
    has_header = False

    def __init__(self, path: Path, workspace: Workspace) -> None:
        super().__init__(path, workspace)
        self.arrays = load_arrays(path)
        matrices = [key for key, array in self.arrays.items() if array.ndim == 2]
        matrices = [key for key in matrices if key in ("X", "x")] or matrices
        if len(matrices) != 1:
            shapes = listing([f"{key!r} {array.shape}" for key, array in self.arrays.items()])
            raise ValueError(f"{path} must hold one 2-d array, or one named X. It holds {shapes}.")
        self._matrix = self.arrays[matrices[0]]
        if self._matrix.dtype.kind not in "biuf":
            raise ValueError(f"{path} holds {self._matrix.dtype} values, not real numbers.")
        self.length, width = self._matrix.shape
        self._features = [Column(f"x{at}", at, kind=Kind.NUMBER) for at in range(width)]
        self._cells = dict(zip(self._features, self._matrix.T, strict=True))
        for key, array in self.arrays.items():
            if key != matrices[0] and _is_vector(array) and len(array) == self.length:
                self._cells[Column(key, len(self._cells), kind=Kind.BESIDE)] = array.reshape(-1)
        self.columns = list(self._cells)

    def default_label(self) -> Column | None:
        found = self.matching("y") or self.columns[len(self._features) :]
        return found[0] if len(found) == 1 else None

    def measure(self, columns: Sequence[Column]) -> NDArray[Any]:
        if list(columns) == self._features:
            return self._matrix
        for column in columns:
            if self._cells[column].dtype.kind in "US":
                raise ValueError(f"{self.path}: {column.name!r} holds text, not numbers.")
        cells = [self._cells[column] for column in columns]
        dtype = np.result_type(*{one.dtype for one in cells})
        X = self.workspace.allocate((self.length, len(cells)), dtype)
        for rows in batches(*X.shape):
            X[rows] = np.column_stack([one[rows] for one in cells])
        return X

    def labels(self, column: Column) -> Labels:
        return labels_of(self._cells[column])

    def fault(self, row: int, column: Column) -> str:
        return f"{self._cells[column][row]} is not a finite number"

    def pick(self, rows: Rows, columns: Sequence[Column], **beside: NDArray[Any]) -> str:
        return self.workspace.view({one.key: self._cells[one][rows] for one in columns} | beside)
