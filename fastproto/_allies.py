"""Each row's nearest ally and nearest enemy, in steps that a checkpoint can save."""

from collections.abc import Callable, Iterator
from functools import partial
from time import monotonic
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastproto._auto import best_tree
from fastproto._checkpoint import SAVE_SECONDS, Checkpoint
from fastproto._journal import Series
from fastproto._kernels import kernels
from fastproto._labels import members_of_classes
from fastproto._parallel import run_each
from fastproto._progress import Crew
from fastproto._search import search_nearest

FIRST_STEP, LONGEST_STEP = 2**10, 2**17  # rows between saves
SMALL_CLASS_CELLS = 2**25  # rows squared, times columns
SMALL_CLASSES_A_STEP = 256


class Nearest(NamedTuple):
    """Each row's key, which is NaN until found; and either whose it is, or a way to save it."""

    keys: NDArray[np.float64]
    ids: NDArray[np.int64] | None = None
    save: Callable[[NDArray, NDArray], None] | None = None

    @classmethod
    def unknown(cls, count: int) -> "Nearest":
        return cls(np.full(count, np.nan), np.full(count, -1))

    @classmethod
    def resumed(cls, checkpoint: Checkpoint, series: Series, count: int) -> "Nearest":
        save = partial(checkpoint.save_keys, series) if checkpoint.journal else None
        return cls(checkpoint.saved_keys(series, count), None, save)

    def steps(
        self, tree: "kernels.Tree", members: NDArray[np.int64] | None = None
    ) -> Iterator[tuple[int, NDArray[np.int64] | None]]:
        """How many of the tree's rows are done, and the next to search for; None is all of them.

        They come in the tree's order, so that a step's queries want the same leaves.
        """
        if self.save is None:
            yield 0, None
            return
        done, size = 0, FIRST_STEP
        while done < len(tree):
            began, some = monotonic(), tree.ids[done : done + size].astype(np.int64)
            rows = some if members is None else members[some]
            if (unknown := np.isnan(self.keys[rows])).any():
                yield done + len(some) - int(unknown.sum()), some[unknown]
                self.save(rows[unknown], self.keys)
                if monotonic() - began < SAVE_SECONDS / 2:
                    size = min(LONGEST_STEP, 2 * size)
            done += len(some)


def find_enemies(
    rows: "kernels.Rows",
    codes: NDArray[np.int32],
    tree: "kernels.Tree",
    crew: Crew,
    enemies: Nearest,
    limits: NDArray[np.float64] | None = None,
) -> None:
    """`tree` holds the rows, tagged with their classes. A key beyond its limit is infinite."""
    for done, some in enemies.steps(tree):
        queries, at = (rows, slice(None)) if some is None else (rows.take(some), some)
        step = crew.within("finding enemies", done, len(rows))
        within = None if limits is None else limits[at]
        found = search_nearest(tree, queries, 1, step, limits=within, tags=codes[at])
        enemies.keys[at] = found.values[:, 0]
        if enemies.ids is not None:
            enemies.ids[at] = found.ids[:, 0]
    crew.report("finding enemies", len(rows), len(rows))


def find_allies(
    rows: "kernels.Rows", codes: NDArray[np.int32], crew: Crew, allies: Nearest | None = None
) -> Nearest:
    """Each class has its own tree. Small classes get a thread each; large ones share them all."""
    allies = allies or Nearest(np.full(len(rows), np.nan))
    small: list[NDArray[np.int64]] = []
    large: list[NDArray[np.int64]] = []
    for members in members_of_classes(codes):
        if len(members) == 1:
            allies.keys[members] = np.inf
        elif len(members) and (allies.save is None or np.isnan(allies.keys[members]).any()):
            (small if len(members) ** 2 * rows.width < SMALL_CLASS_CELLS else large).append(members)
    done = len(rows) - sum(map(len, small + large))
    for first in range(0, len(small), SMALL_CLASSES_A_STEP):
        crew.report("finding allies", done, len(rows))
        done += _search_small(rows, small[first : first + SMALL_CLASSES_A_STEP], crew, allies)
    for members in large:
        crew.report("finding allies", done, len(rows))
        _search_class(rows, members, crew, allies, done)
        done += len(members)
    crew.report("finding allies", len(rows), len(rows))
    return allies


def _search_small(
    rows: "kernels.Rows", classes: list[NDArray[np.int64]], crew: Crew, allies: Nearest
) -> int:
    count, unsaved = sum(map(len, classes)), Nearest(allies.keys, allies.ids)
    run_each(
        lambda i: _search_class(rows, classes[i], Crew(), unsaved, 0),
        len(classes),
        crew.threads,
        2e-5 + 1e-7 * count / len(classes),
    )
    if allies.save is not None:
        allies.save(np.concatenate(classes), allies.keys)
    return count


def _search_class(
    rows: "kernels.Rows", members: NDArray[np.int64], crew: Crew, allies: Nearest, before: int
) -> None:
    part = rows.take(members)
    tree = best_tree(part, crew.quiet)
    for done, some in allies.steps(tree, members):
        step = crew.within("finding allies", before + done, len(rows))
        if some is None:
            found = search_nearest(tree, part, 1, step, leave_out=True)
            allies.keys[members] = found.values[:, 0]
            if allies.ids is not None:
                allies.ids[members] = members[found.ids[:, 0]]
        else:  # a row is at distance 0 from itself, so the second key is its ally's
            found = search_nearest(tree, part.take(some), 2, step)
            allies.keys[members[some]] = found.values[:, 1]
