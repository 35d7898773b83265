"""Running searches on a tree. Rows are checked already, and threads are settled."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastproto._kernels import kernels
from fastproto._parallel import WORTH_THREADS, run_ranges
from fastproto._progress import Crew

Goal = kernels.Goal
BOXES, NO_BOUNDS = int(kernels.Bounds.BOXES), int(kernels.Bounds.NO_BOUNDS)
GROUP = 64
PROBES = 8
CACHED_CELLS = 2**22
GROUP_CELLS = 2**33  # the most that one group may scan, which takes well under half a second


class Neighbours(NamedTuple):
    """Query i's hits are at `indptr[i]:indptr[i + 1]`, as in SciPy's CSR format."""

    distances: NDArray[np.float64]
    indices: NDArray[np.int64]
    indptr: NDArray[np.int64]


def _run(
    tree: "kernels.Tree",
    queries: "kernels.Rows | None",
    crew: Crew,
    phase: str,
    *options: Any,
    sort: bool = True,
    most: int | None = None,
) -> tuple["kernels.Search", list["kernels.Lists"]]:
    search, run = _plan(tree, queries, crew, *options)
    search.unordered = not sort
    if most is not None:
        search.most = most
    return search, run(report=crew.reporter(phase))


def _plan(
    tree: "kernels.Tree", queries: "kernels.Rows | None", crew: Crew, *options: Any
) -> tuple["kernels.Search", Callable[..., list["kernels.Lists"]]]:
    """A search with its queries in order, and the call that runs it."""
    own = queries is None or queries is tree.rows  # then the tree has them in order already
    search = kernels.Search(tree, None if own else queries, *options)
    count, size, width, bounds = search.count, len(tree), tree.width, tree.bounds
    seconds_each = 1e-7 + 2e-8 * search.k
    if tree.coded or bounds == NO_BOUNDS:
        seconds_each += 5e-7 + size * (width + 32) * (2e-12 if bounds == NO_BOUNDS else 5e-13)
    # A few queries share no leaves, and a small ball tree is in cache: each takes its own path.
    alone = bounds != NO_BOUNDS and (count < 32 or (bounds != BOXES and size * width < 2**13))
    threads = crew.threads if count * seconds_each > WORTH_THREADS else 1
    groups = threads * -(-count // (threads * GROUP))  # as many for each thread
    share = -(-count // groups)
    share += -share % 8 * (share > 8)  # in whole tiles
    group = min(GROUP, count, share, GROUP_CELLS // (size * width), 2**21 // width)
    search.group = group = 1 if alone and not tree.coded else max(1, group)
    if bounds != NO_BOUNDS and group > 1 and not own and count > 1:
        run_ranges(search.locate, count, crew.threads, seconds_each=2e-8, grain=group)
        search.sort()
    return search, partial(
        run_ranges, search.run, count, crew.threads, seconds_each=seconds_each, grain=group
    )


def search_nearest(
    tree: "kernels.Tree",
    queries: "kernels.Rows | None",
    k: int,
    crew: Crew,
    *,
    farthest: bool = False,
    leave_out: bool = False,
    keys: bool = True,
    limits: NDArray[np.float64] | None = None,
    tags: NDArray[np.int32] | None = None,
    window: range | None = None,
    phase: str = "searching",
) -> "kernels.Search":
    """Each query's k best, in the result's `values` and `ids`; missing ones are (inf, -1).

    Without `queries`, they are the tree's own rows, or those at the positions in `window`.
    `keys`: values and limits are keys (squared, for Euclidean), not reported distances.
    `leave_out`: query i does not find row i. `limits`: the largest value that each query wants.
    `tags`: a query does not find rows that have its tag.
    """
    goal = Goal.FARTHEST if farthest else Goal.NEAREST
    options = goal, k, leave_out, keys, limits, tags, None, window
    return _run(tree, queries, crew, phase, *options)[0]


def count_within(
    tree: "kernels.Tree",
    queries: "kernels.Rows | None",
    radii: NDArray[np.float64],
    crew: Crew,
    *,
    leave_out: bool = False,
) -> NDArray[np.int64]:
    options = Goal.COUNT, 0, leave_out, False, radii, None, None
    return _run(tree, queries, crew, "searching", *options)[0].counts


def search_within(
    tree: "kernels.Tree",
    queries: "kernels.Rows | None",
    radii: NDArray[np.float64],
    crew: Crew,
    *,
    leave_out: bool = False,
    keys: bool = False,
    tags: NDArray[np.int32] | None = None,
    sort: bool = True,
) -> Neighbours:
    options = 0, leave_out, keys, radii, tags, None
    if not _is_crowded(tree, queries, len(radii), options):
        found = _run(tree, queries, crew, "searching", Goal.WITHIN, *options, sort=sort)
        return _gather(*found, crew.threads)
    search, run = _plan(tree, queries, crew, Goal.COUNT, *options)
    run(report=crew.reporter("counting"))
    indptr, search.unordered = search.collect(), not sort
    run(report=crew.reporter("searching"))
    return Neighbours(search.values, search.ids, indptr)


def _is_crowded(
    tree: "kernels.Tree", queries: "kernels.Rows | None", count: int, options: tuple
) -> bool:
    """Whether counting the hits first costs less than gathering them in memory of their own."""
    if tree.coded or count < 16 * PROBES:
        return False
    probe = kernels.Search(tree, queries, Goal.COUNT, *options)
    probe.group = 1
    for query in range(0, count, count // PROBES):
        probe.run(query, query + 1)
    nanoseconds = 60 * PROBES + probe.work["scanned"] * (0.1 + 0.05 * tree.width)
    return bool(8 * probe.counts.sum() > nanoseconds)


def search_reached(
    reach: "kernels.Reach", queries: "kernels.Rows", crew: Crew, *, most: int | None = None
) -> tuple["kernels.Search", list["kernels.Lists"]]:
    """For each query, the keys and *positions*, in any order, of the points that reach it.

    Queries with far more than `most` hits are named in the search's `gave_up`, and their lists
    are incomplete. Unless the tree fits in cache, threads share its positions, not the queries.
    """
    tree, count = reach.tree, len(queries)
    options = Goal.REACHED, 0, False, True, None, None, reach
    if len(tree) * tree.width <= CACHED_CELLS and count >= 8 * crew.threads:
        return _run(tree, queries, crew.quiet, "", *options, most=most)
    search = kernels.Search(tree, queries, *options)
    search.group = max(1, min(GROUP, count, 2**21 // tree.width))
    cells = count * len(tree) * (tree.width + 16)
    pieces = max(1, cells * 4 // GROUP_CELLS, min(3 * crew.threads - 2, cells // 2**24))
    if most is not None:
        search.most = max(1, most // pieces)
    lists = run_ranges(
        lambda first, last: search.run(0, count, first, last),
        len(tree),
        crew.threads,
        seconds_each=(count + 8) * (tree.width + 16) * 2e-12,
        grain=max(256, -(-len(tree) // pieces)),
    )
    return search, lists


def _gather(search: "kernels.Search", lists: list["kernels.Lists"], threads: int) -> Neighbours:
    indptr = np.zeros(len(search.counts) + 1, np.int64)
    np.cumsum(search.counts, out=indptr[1:])
    total = int(indptr[-1])
    found = Neighbours(np.empty(total), np.empty(total, np.int64), indptr)
    cursors = indptr.copy()

    def unload(start: int, stop: int) -> None:
        for piece in lists[start:stop]:
            piece.unload(cursors, found.distances, found.indices)

    run_ranges(unload, len(lists), threads, seconds_each=1e-6 + 1e-9 * total / len(lists))
    return found
