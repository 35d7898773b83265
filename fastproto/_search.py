"""Running searches on a tree. Rows are checked already, and threads are settled."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastproto._kernels import kernels
from fastproto._mutual import can_halve, search_by_halves
from fastproto._parallel import WORTH_THREADS, Report, run_ranges
from fastproto._progress import Crew

Goal = kernels.Goal
BOXES, NO_BOUNDS = int(kernels.Bounds.BOXES), int(kernels.Bounds.NO_BOUNDS)
PROBES = 8
CACHED_CELLS = 2**22
GROUP_CELLS = 2**33  # the most that one group may scan, which takes well under half a second


class Neighbours(NamedTuple):
    """Query i's hits are at `indptr[i]:indptr[i + 1]`, as in SciPy's CSR format."""

    distances: NDArray[np.float64]
    indices: NDArray[np.int64]
    indptr: NDArray[np.int64]


def _plan(
    tree: "kernels.Tree", queries: "kernels.Rows | None", crew: Crew, goal: Goal, **options: Any
) -> tuple["kernels.Search", Callable[..., list["kernels.Lists"]]]:
    """A search with its queries in order, and the call that runs it."""
    own = queries is None or queries is tree.rows  # then the tree has them in order already
    search = kernels.Search(tree, None if own else queries, goal, **options)
    count, size, width, bounds = search.count, len(tree), tree.width, tree.bounds
    seconds_each = 1e-7 + 2e-8 * search.k
    if tree.coded or bounds == NO_BOUNDS:
        seconds_each += 5e-7 + size * (width + 32) * (2e-12 if bounds == NO_BOUNDS else 5e-13)
    # A few queries share no leaves, and a small ball tree is in cache: each takes its own path.
    alone = bounds != NO_BOUNDS and (count < 32 or (bounds != BOXES and size * width < 2**13))
    threads = crew.threads if count * seconds_each > WORTH_THREADS else 1
    groups = threads * -(-count // (threads * search.group))  # as many for each thread
    share = -(-count // groups)
    share += -share % 8 * (share > 8)  # in whole tiles
    group = min(search.group, share, GROUP_CELLS // (size * width))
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
    halved = limits is None and window is None and not farthest and can_halve(tree, k, queries)
    search, run = _plan(
        tree,
        None if halved else queries,
        crew,
        goal,
        k=k,
        leave_out=leave_out,
        keys=keys,
        limits=limits,
        tags=tags,
        window=window,
    )
    if halved:
        search_by_halves(search, tree.width, crew, phase)
    else:
        run(report=_counting_twins(crew.reporter(phase), len(search.ids)))
    return search


def _counting_twins(report: Report | None, rows: int) -> Report | None:
    """Progress in rows, of a search that may run one query for all of a row's twins."""
    return report and (lambda done, count: report(done * rows // max(1, count), rows))


def count_within(
    tree: "kernels.Tree",
    queries: "kernels.Rows | None",
    radii: NDArray[np.float64],
    crew: Crew,
    *,
    leave_out: bool = False,
) -> NDArray[np.int64]:
    search, run = _plan(tree, queries, crew, Goal.COUNT, leave_out=leave_out, limits=radii)
    run(report=crew.reporter("searching"))
    return search.counts


def search_within(
    tree: "kernels.Tree",
    queries: "kernels.Rows | None",
    radii: NDArray[np.float64],
    crew: Crew,
    *,
    leave_out: bool = False,
    sort: bool = True,
) -> Neighbours:
    goal = Goal.COUNT if _is_crowded(tree, queries, radii) else Goal.WITHIN
    search, run = _plan(tree, queries, crew, goal, leave_out=leave_out, limits=radii, sort=sort)
    if goal == Goal.WITHIN:
        return _gather(search, run(report=crew.reporter("searching")), crew.threads)
    run(report=crew.reporter("counting"))
    indptr = search.collect()
    run(report=crew.reporter("searching"))
    return Neighbours(search.values, search.ids, indptr)


def _is_crowded(
    tree: "kernels.Tree", queries: "kernels.Rows | None", radii: NDArray[np.float64]
) -> bool:
    """Whether counting the hits first costs less than gathering them in memory of their own."""
    if tree.coded or len(radii) < 16 * PROBES:
        return False
    probe = kernels.Search(tree, queries, Goal.COUNT, limits=radii)
    probe.group = 1
    for query in range(0, len(radii), len(radii) // PROBES):
        probe.run(query, query + 1)
    # Both in nanoseconds. Gathering is mostly page faults.
    counting = 60 * PROBES + probe.work["scanned"] * (0.1 + 0.05 * tree.width)
    gathering = 4 * int(probe.counts.sum())
    return gathering > counting


def search_reached(
    reach: "kernels.Reach", queries: "kernels.Rows", crew: Crew, most: int | None
) -> tuple["kernels.Search", list["kernels.Lists"]]:
    """For each query, the keys and *positions*, in any order, of the points that reach it.

    Queries with far more than `most` hits are named in the search's `gave_up`, and their lists
    are incomplete. Unless the tree fits in cache, threads share its positions, not the queries.
    """
    tree, count = reach.tree, len(queries)
    if len(tree) * tree.width <= CACHED_CELLS and count >= 8 * crew.threads:
        search, run = _plan(tree, queries, crew, Goal.REACHED, reach=reach)
        search.most = search.most if most is None else most
        return search, run()
    search = kernels.Search(tree, queries, Goal.REACHED, reach=reach)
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
