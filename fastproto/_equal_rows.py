"""Finding equal rows."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from fastproto._kernels import kernels
from fastproto._parallel import run_ranges
from fastproto._progress import Crew


def hash_rows(rows: "kernels.Rows", crew: Crew) -> NDArray[np.int64]:
    """Equal rows have equal hashes, on any machine and in any type."""
    hashes = np.empty(len(rows), np.int64)
    task, report = partial(kernels.hash_rows, rows, hashes), crew.reporter("finding duplicates")
    run_ranges(task, len(rows), crew.threads, seconds_each=rows.width * 5e-10, report=report)
    return hashes


def first_equal_rows(rows: "kernels.Rows", crew: Crew) -> NDArray[np.int64]:
    firsts, table = np.empty(len(rows), np.int64), np.zeros(2 * len(rows), np.int32)
    task = partial(kernels.find_firsts, rows, hash_rows(rows, crew), table, firsts)
    run_ranges(task, len(rows), 1, seconds_each=5e-9, grain=1024)
    return firsts
