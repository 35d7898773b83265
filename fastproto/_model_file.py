"""A model's contents, and the file that holds them. docs/model-format.md describes it."""

import io
import json
import os
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from fastproto._files import atomic_write
from fastproto._validation import check_k, check_reject

FORMAT, VERSION = "fastproto model", 1
LARGEST_INFLATION = 100  # we never compress, but a file may have been repacked

# How a label that is a Python object is spelled, and read back. Subclasses come first.
LABEL_KINDS: dict[type, tuple[Callable[[Any], str], Callable[[str], object]]] = {
    str: (str.__str__, str),
    bool: (str, {"True": True, "False": False}.__getitem__),
    int: (int.__repr__, int),
    float: (float.__repr__, float),
    bytes: (bytes.hex, bytes.fromhex),
    Decimal: (str, Decimal),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    date: (date.isoformat, date.fromisoformat),
}


@dataclass(frozen=True)
class Contents:
    prototypes: NDArray
    codes: NDArray[np.int32]  # each prototype's class
    names: NDArray  # each class's label
    limits: NDArray[np.float64]  # each class's, for the reject rule; empty without one
    metric: str
    k: int
    reject: float | str | None
    unknown_label: object
    metadata: dict[str, Any]
    columns: tuple[str, ...] = ()  # their names, if the rows came as a DataFrame

    def check(self) -> None:
        """Whether the parts fit together, as the kernels rely on."""
        codes, classes = self.codes, len(self.names)
        check_k(self.k, len(self.prototypes), "prototypes")
        if codes.dtype != np.int32 or codes.shape != (len(self.prototypes),):
            raise ValueError("the prototypes and their classes do not match")
        if self.names.ndim != 1 or codes.min() < 0 or codes.max() >= classes:
            raise ValueError("a prototype's class has no label")
        wanted = 0 if check_reject(self.reject) is None else classes
        if self.limits.shape != (wanted,) or not (self.limits >= 0).all():
            raise ValueError("the limits do not fit the reject rule")
        if not isinstance(self.metadata, dict):
            raise ValueError("the metadata is not a dict")


def write_model(contents: Contents, path: str | os.PathLike[str]) -> None:
    header = {
        "metric": contents.metric,
        "k": contents.k,
        "reject": contents.reject,
        "unknown_label": _spell(contents.unknown_label),
        "metadata": contents.metadata,
    }
    if contents.columns:
        header["columns"] = contents.columns
    arrays: dict[str, Any] = {"prototypes": contents.prototypes, "classes": contents.codes}
    if contents.names.dtype.kind in "OT":  # which NumPy would pickle
        header["labels"] = [_spell(name) for name in contents.names]
        header["labels_dtype"] = contents.names.dtype.kind
    else:
        arrays["labels"] = contents.names
    arrays["header"] = np.array(json.dumps(header).encode())
    with atomic_write(path) as draft, open(draft, "wb") as file:
        np.savez(file, format=FORMAT, version=VERSION, limits=contents.limits, **arrays)


def read_model(path: str | os.PathLike[str]) -> Contents:
    """The caller must still `check` them."""
    with open(path, "rb") as file:
        try:
            arrays = _read_arrays(file)
            if "format" not in arrays or arrays["format"].item() != FORMAT:
                problem = "is not a fastproto model"
            elif (version := int(arrays["version"].item())) > VERSION:
                problem = (
                    f"is a model of format version {version}, which is newer than this "
                    f"fastproto reads (version {VERSION}): upgrade fastproto"
                )
            else:
                return _contents_of(arrays)
        except MemoryError:
            raise
        except Exception as error:  # zipfile, zlib, NumPy and json each fail in their own ways
            raise ValueError(
                f"{path} is truncated, damaged or not a fastproto model ({error!r:.200})"
            ) from error
    raise ValueError(f"{path} {problem}")


def _read_arrays(file: BinaryIO) -> dict[str, NDArray]:
    """Unlike `np.load`, this allocates for the bytes that are there, not for a claimed shape."""
    with zipfile.ZipFile(file) as archive:
        if "format.npy" not in archive.namelist():
            return {}
        members = archive.infolist()
        room = LARGEST_INFLATION * os.fstat(file.fileno()).st_size
        if sum(member.file_size + member.compress_size for member in members) > room or any(
            member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            for member in members
        ):
            raise ValueError("it is packed too tightly to be a model")
        arrays = {}
        for member in members:
            with archive.open(member) as stream:
                data = stream.read(member.file_size)
            arrays[member.filename.removesuffix(".npy")] = _array_from(data)
        return arrays


def _array_from(data: bytes) -> NDArray:
    stream = io.BytesIO(data)
    npy.read_magic(stream)
    shape, fortran, dtype = npy.read_array_header_1_0(stream)
    cells = np.frombuffer(data, dtype, offset=stream.tell())
    array = cells.reshape(shape, order="F" if fortran else "C")
    return array.astype(dtype.newbyteorder("="), order="C")


def _contents_of(arrays: dict[str, NDArray]) -> Contents:
    if arrays["version"].item() != VERSION:
        raise ValueError(f"there is no format version {arrays['version']}")
    header = json.loads(arrays["header"].item())
    if "labels" in header:
        dtype = {"O": "O", "T": "T"}[header["labels_dtype"]]
        names = np.array([_read_label(*label) for label in header["labels"]], dtype)
    else:
        names = arrays["labels"]
    return Contents(
        arrays["prototypes"],
        arrays["classes"],
        names,
        arrays["limits"].astype(np.float64, casting="safe"),
        header["metric"],
        header["k"],
        check_reject(header["reject"]),
        _read_label(*header["unknown_label"]),
        header["metadata"],
        tuple(map(str, header.get("columns", ()))),
    )


def _spell(label: object) -> list[str]:
    value = label.item() if isinstance(label, np.generic) else label
    for kind, (spell, _) in LABEL_KINDS.items():
        if isinstance(value, kind):
            return [kind.__name__, spell(value)]
    raise TypeError(
        f"the label {label!r:.60} ({type(label).__name__}) cannot be saved: "
        "make the labels numbers, booleans or strings"
    )


def _read_label(name: str, text: str) -> object:
    readers = {kind.__name__: read for kind, (_, read) in LABEL_KINDS.items()}
    return readers[name](text)
