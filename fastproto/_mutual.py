"""All rows' nearest neighbours by brute force, with each pair screened once instead of twice."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastproto._kernels import kernels
from fastproto._parallel import run_ranges
from fastproto._progress import Crew

ROWS_PER_NEIGHBOUR = 1000  # screening so many wide rows costs what a neighbour's extra checks do
CHECK_COLUMNS = 120  # the fixed cost of an exact check, in columns
BLOCKS = 16
GROUP = kernels.LARGEST_GROUP
PIECE_CELLS = 2**23  # what all the groups search before they move on, as it stays in cache


def can_halve(tree: "kernels.Tree", k: int, queries: "kernels.Rows | None" = None) -> bool:
    """Whether the queries are the tree's own rows, and enough of them for halving to pay.

    A row gets its neighbours a few at a time, so it needs about three times the exact checks.
    """
    if not tree.coded or tree.bounds != kernels.Bounds.NO_BOUNDS:
        return False
    if len(tree) * tree.width < ROWS_PER_NEIGHBOUR * (k + 1) * (tree.width + CHECK_COLUMNS):
        return False
    return queries is None or queries is tree.rows or _are_equal(queries, tree.rows)


def _are_equal(left: "kernels.Rows", right: "kernels.Rows | None") -> bool:
    if right is None or left.subset is not None or right.subset is not None:
        return False
    size = 1 + 2**16 // left.width
    blocks = (slice(start, start + size) for start in range(0, len(left), size))
    return len(left) == len(right) and all(
        np.array_equal(left.array[block], right.array[block]) for block in blocks
    )


def search_by_halves(search: "kernels.Search", width: int, crew: Crew, phase: str) -> None:
    """Each block of rows searches itself, which gives every row a bound, and then those beyond."""
    count, mutual, done = search.count, kernels.Mutual(search), 0.0
    rows = len(search.ids)  # with hidden twins

    def run(jobs: NDArray[np.int64], start: int, stop: int) -> None:
        for job in jobs[start:stop].tolist():
            mutual.run(*job)

    def report(before: float, share: float, some: int, total: int) -> None:
        crew.report(phase, int((rows - 1) * (before + share * some / total)), rows)

    for share, jobs in _stages(count, width):
        run_ranges(
            partial(run, jobs),
            len(jobs),
            crew.threads,
            seconds_each=float(np.mean(jobs[:, 3] - jobs[:, 2])) * width * 1e-10,
            report=partial(report, done, share),
        )
        done += share
    run_ranges(mutual.finish, count, 1, seconds_each=5e-8)
    crew.report(phase, rows, rows)


def _stages(count: int, width: int) -> Iterator[tuple[float, NDArray[np.int64]]]:
    """Each stage's share of the work, and its rows of arguments for `Mutual.run`."""
    piece = max(GROUP, PIECE_CELLS // width)
    block = -(-min(count, BLOCKS * piece) // (BLOCKS * GROUP)) * GROUP
    # Taken in order, the groups of sorted data could each be nearer to a row than the last.
    starts = np.random.default_rng(0).permutation(np.arange(0, count, GROUP))
    stops, own = np.minimum(count, starts + GROUP), starts // block * block
    beyond, total = np.minimum(count, own + block), (count - own).sum()

    def stage(firsts: ArrayLike, lasts: ArrayLike) -> tuple[float, NDArray[np.int64]]:
        jobs = np.column_stack(np.broadcast_arrays(starts, stops, firsts, lasts))
        sizes = jobs[:, 3] - jobs[:, 2]
        return sizes[sizes > 0].sum() / total, jobs[sizes > 0]

    yield stage(own, beyond)
    for first in range(block, count, piece):
        yield stage(np.maximum(first, beyond), min(count, first + piece))
