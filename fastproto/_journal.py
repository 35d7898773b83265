"""The checkpoint's file: a header that names the job, then records that are only ever appended.

Nothing is rewritten, so neither a kill nor a full disk can harm what was saved before. Each record
is true by itself, so a damaged one costs only the time to redo it and those after it.
docs/large-data.md gives the format.
"""

import json
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastproto._files import atomic_write

MAGIC = b"fastproto checkpoint\n"
VERSION = 1
LONGEST_HEADER = 2**16
RECORD = struct.Struct("<III")  # series, count, CRC-32
ENTRY = np.dtype([("place", "<u4"), ("value", "<f8")])


class Series(IntEnum):
    ALLIES = 1
    ENEMIES = 2
    PROTOTYPES = 3


class Record(NamedTuple):
    series: int
    entries: NDArray


class Journal:
    """The file of one `job`, which is a flat dict. Opening refuses the file of any other."""

    def __init__(self, path: str | os.PathLike[str], job: dict[str, object]) -> None:
        self.path, job = Path(path), {"version": VERSION, **job}
        self._header = MAGIC + json.dumps(job).encode() + b"\n"
        with self._naming_path():
            if not self.path.exists() or (self.path.is_file() and not self.path.stat().st_size):
                with atomic_write(self.path) as draft:
                    draft.write_bytes(self._header)
            with open(self.path, "r+b") as file:
                self._check_header(file, job)
                end = file.tell()
                for _ in self._read_records(file):
                    end = file.tell()
                file.truncate(end)

    def read(self, series: Series) -> Iterator[NDArray]:
        with open(self.path, "rb") as file:
            file.seek(len(self._header))
            yield from (entries for kind, entries in self._read_records(file) if kind == series)

    def append(self, series: Series, places: NDArray, values: NDArray) -> None:
        entries = np.empty(len(places), ENTRY)
        entries["place"], entries["value"] = places, values
        body = entries.tobytes()
        with self._naming_path(), open(self.path, "ab") as file:
            file.write(RECORD.pack(series, len(entries), self._checksum(series, body)) + body)

    def _checksum(self, series: int, body: bytes) -> int:
        return zlib.crc32(body, zlib.crc32(self._header + struct.pack("<I", series)))

    def _read_records(self, file: BinaryIO) -> Iterator[Record]:
        """Those before the first that is torn or damaged."""
        size = os.fstat(file.fileno()).st_size
        while len(head := file.read(RECORD.size)) == RECORD.size:
            series, count, checksum = RECORD.unpack(head)
            if count * ENTRY.itemsize > size - file.tell():
                return
            body = file.read(count * ENTRY.itemsize)
            if checksum != self._checksum(series, body):
                return
            yield Record(series, np.frombuffer(body, ENTRY))

    def _check_header(self, file: BinaryIO, job: dict[str, object]) -> None:
        if file.read(len(MAGIC)) != MAGIC:
            raise ValueError(f"{self.path} is not a fastproto checkpoint: give another path")
        line, cause = file.readline(LONGEST_HEADER), "is damaged"
        if MAGIC + line == self._header:
            return
        try:
            saved = json.loads(line)
            name = next(name for name in job if saved[name] != job[name])
        except (ValueError, LookupError, TypeError, RecursionError, StopIteration):
            pass
        else:
            cause = {
                "version": f"has format version {saved[name]}, and this release reads {VERSION}",
                "data": "was made from other data",
            }.get(name, f"was made with other options ({name}={saved[name]!r}, not {job[name]!r})")
        raise ValueError(f"the checkpoint {self.path} {cause}: delete it, or give another path")

    @contextmanager
    def _naming_path(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"cannot write the checkpoint ({error.strerror})"
            raise OSError(error.errno, message, str(self.path)) from error
