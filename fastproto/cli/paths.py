"""File formats by extension, and the checks on outputs that come before any work."""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

DELIMITED = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")
PARQUET = (".parquet", ".pq")
TABLES = DELIMITED + PARQUET
ARRAYS = (".npy", ".npz")

# What each output option may write; None takes any name.
_OUTPUT_FORMATS = {
    "--output": TABLES + ARRAYS,
    "--audit": TABLES,
    "--model": (".npz",),
    "--report": (".html", ".htm"),
    "--plot": (".png", ".svg", ".pdf"),
    "--checkpoint": None,
}


def has_format(path: Path, extensions: Sequence[str]) -> bool:
    return path.name.lower().endswith(tuple(extensions))


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that could not be written, or that would replace an input or its twin."""
    taken = [("the input", path) for path in inputs if path]
    for option, path in outputs.items():
        if path is None:
            continue
        for role, other in taken:
            if _overlaps(path, other):
                raise ValueError(f"{option} {path} would write over {role} {other}.")
        formats = _OUTPUT_FORMATS[option]
        if formats and not has_format(path, formats):
            raise ValueError(f"{option} {path}: the name must end in {', '.join(formats)}.")
        _check_writable(option, path)
        taken.append((option, path))


def _overlaps(output: Path, other: Path) -> bool:
    target = Path(os.path.realpath(output))
    if target == other.resolve():
        return True
    if other.is_dir():
        return has_format(target, PARQUET) and target.is_relative_to(other.resolve())
    return target.exists() and other.exists() and target.samefile(other)


def _check_writable(option: str, path: Path) -> None:
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise ValueError(f"{option} {path} is not a file that can be replaced.")
    folder = Path(os.path.realpath(path)).parent
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ValueError(f"{option} {path}: cannot write in {folder}: {error.strerror}.") from None
