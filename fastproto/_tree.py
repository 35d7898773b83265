"""Building a tree, and choosing which kind."""

import math

import numpy as np
from numpy.typing import NDArray

from fastproto._kernels import kernels
from fastproto._parallel import run_each, run_ranges
from fastproto._progress import Crew

BOUNDS = {
    "brute": kernels.Bounds.NO_BOUNDS,
    "kd_tree": kernels.Bounds.BOXES,
    "ball_tree": kernels.Bounds.BALLS,
}
SCREENED_WIDTH = 6  # from here, brute force and ball trees hold byte codes
TWINNED_WIDTH = 8  # narrower twins cost a k-d tree less to scan than to find
FLAT_ROWS = 1000  # so many equal rows make a leaf of their own, which is quicker than a chain
CLUMP_ROWS = 80  # the centres of smaller clumps would swell a ball tree
BRANCHES_A_THREAD = 16  # grown in one step, after which progress is reported
BRANCH_CELLS = 2**21  # the most that one thread grows without a pause


def algorithm_of(tree: "kernels.Tree") -> str:
    return next(name for name, bounds in BOUNDS.items() if bounds == tree.bounds)


# Multiples of the golden ratio spread evenly, and fall in step with no pattern in the rows.
def spread(count: int, first: int, size: int) -> NDArray[np.int64]:
    return (np.arange(first, first + size) * 0.6180339887498949 % 1 * count).astype(np.int64)


def has_codes(algorithm: str, width: int) -> bool:
    return algorithm != "kd_tree" and width >= SCREENED_WIDTH


def default_leaf_size(algorithm: str, count: int, width: int) -> int:
    # A query is encoded anew for each coded leaf, which only a large one repays.
    return min(max(count // 6, 256), 3072) if has_codes(algorithm, width) else 96


def build_tree(
    rows: "kernels.Rows",
    algorithm: str,
    crew: Crew,
    *,
    leaf_size: int | None = None,
    tags: NDArray[np.int32] | None = None,
    twins: bool = True,
    codes: bool = True,
    clump_rows: int = CLUMP_ROWS,
) -> "kernels.Tree":
    """A tree over the rows. If it `reads_rows`, they must not change.

    A search can exclude rows by their `tags`. `twins=False` readies the tree for reverse search.
    """
    count, width = len(rows), rows.width
    coded = codes and has_codes(algorithm, width)
    if leaf_size is None:
        leaf_size = default_leaf_size(algorithm, count, width)
        if tags is not None and twins and algorithm == "kd_tree" and width > 4:
            leaf_size = 32  # an enemy is far, so many leaves are in range: tight ones pay
    # Every child's centre is measured, which tiny leaves do not repay.
    fan = 2 if algorithm == "kd_tree" or leaf_size <= 16 else 16 if coded else 4
    tree = kernels.Tree(
        rows, BOUNDS[algorithm], coded, min(leaf_size, count), clump_rows, fan, tags
    )

    def store(count: int = count) -> None:
        seconds_each = width * 4e-10 + (2e-8 if coded else 1e-9)
        report = crew.reporter("indexing")
        run_ranges(
            tree.store, count, crew.threads, seconds_each=seconds_each, grain=64, report=report
        )

    if algorithm != "kd_tree":  # only a k-d tree needs its columns in order to grow
        _grow(tree, count, crew)
        store()
    elif twins and tags is None and _hide_twins(tree, rows):
        firsts = kernels.move_twins_last(tree)
        store(firsts)
        rows_before, chains = tree.ids[:firsts].copy(), tree.twins[:firsts]
        _grow(tree, firsts, crew)
        # The first rows, which were in order, have moved. Their twins have not.
        chains[:] = chains[np.searchsorted(rows_before, tree.ids[:firsts])]
    else:
        store()
        _grow(tree, count, crew)
    if coded and twins and kernels.link_twins(tree) > count / 2 and algorithm == "brute":
        store(kernels.move_twins_last(tree))
    tree.finish()
    return tree


def _hide_twins(tree: "kernels.Tree", rows: "kernels.Rows") -> bool:
    """Links a new k-d tree's twins if they are most of its rows, and says whether it did.

    Where a row has t twins on average, about 8 t rows are repeated in a sample of 4 root(n).
    It takes a t of 3 to repay the search for them all.
    """
    if rows.width < TWINNED_WIDTH or len(rows) < 512:
        return False
    some = rows.take(spread(len(rows), 0, 4 * math.isqrt(len(rows))))
    sample = kernels.Tree(some, BOUNDS["kd_tree"], False, 1, 1, 2, None)
    distinct = len(some) - kernels.link_twins(sample)
    if distinct == len(some) or distinct < min(len(some) / 2, len(rows) / FLAT_ROWS):
        return False
    later = sample.twins[sample.twins > 0]
    if np.count_nonzero(sample.twins[later] == 0) <= 8 * 3:  # chains, so that a mass counts once
        return False
    if kernels.link_twins(tree) > len(rows) / 2:
        return True
    kernels.forget_twins(tree)
    return False


def _grow(tree: "kernels.Tree", count: int, crew: Crew) -> None:
    """Split the large nodes a level at a time, and then the rest all the way down, side by side."""
    width = tree.width
    balls = tree.bounds == kernels.Bounds.BALLS
    seconds_each = (width * 5e-9 + 1e-7) if balls else (width * 4e-9 + 1e-8)
    whole = min(BRANCH_CELLS // width // (8 if balls else 1), count)
    if crew.threads > 1:
        whole = min(whole, max(count * 7 // (10 * crew.threads), int(3e-4 / seconds_each)))
    waiting, placed = [kernels.Branch(tree, 0)], 0
    while waiting:
        waiting.sort(key=lambda branch: -branch.size)
        # One split is quick, so beside a whole subtree its thread would only wait.
        is_split = waiting[0].size > whole
        taken = sum(one.size > whole for one in waiting) or BRANCHES_A_THREAD * crew.threads
        branches, waiting = waiting[:taken], waiting[taken:]
        for branch in branches:
            if balls and is_split and branch.choose_centres():
                run_ranges(branch.assign, branch.size, crew.threads, seconds_each=width * 5e-10)

        def grow(i: int, branches: list["kernels.Branch"] = branches) -> None:
            branches[i].grow(branches[i].size <= whole)

        seconds = seconds_each * branches[0].size
        run_each(grow, len(branches), crew.threads, seconds / 8 if is_split else seconds)
        for branch in branches:
            children = tree.graft(branch)
            waiting += [kernels.Branch(tree, child) for child in children]
            placed += 0 if children else branch.size
        crew.report("splitting", placed, count)
