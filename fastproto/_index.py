"""The public nearest-neighbour index."""

from dataclasses import dataclass
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastproto._auto import best_tree
from fastproto._helpers import leaving_no_thread
from fastproto._kernels import kernels
from fastproto._parallel import run_ranges
from fastproto._progress import Crew, Progress
from fastproto._search import Neighbours, count_within, search_nearest, search_within
from fastproto._tree import BOUNDS, algorithm_of, build_tree
from fastproto._unscreened import tree_for_batch
from fastproto._validation import (
    check_choice,
    check_column_order,
    check_crew,
    check_integer,
    check_k,
    check_radii,
    check_rows,
    column_names,
)

PICKLE_VERSION = 1
PICKLED_OPTIONS = ("X", "algorithm", "metric", "leaf_size", "n_jobs")


@dataclass(frozen=True)
class Work:
    """What a search cost, summed over its queries."""

    queries: int
    distances: int  # float64 distances to centres and points, counting every lane computed
    screened: int  # points estimated from byte codes
    scanned: int  # points measured exactly
    leaves: int  # leaves searched
    rule_one: int  # nodes pruned as too far
    rule_two: int  # points pruned as too near their leaf's centre
    rule_three: int  # nodes pruned because the query is deep in their hollow
    rule_four: int  # points pruned as too far from their leaf's centre
    bisector: int  # nodes pruned because a sibling's centre is much nearer


class Index:
    """Exact nearest-neighbour search over a private copy of the rows of X.

    Neighbours are ordered by (distance, row number), and no option but `metric` changes a result.
    Many threads may query one index at once.

    >>> Index([[0], [3], [10]]).query([[4]], k=2)
    (array([[1., 4.]]), array([[1, 0]]))
    """

    @leaving_no_thread()
    def __init__(
        self,
        X: ArrayLike,
        *,
        algorithm: str = "auto",
        metric: str = "euclidean",
        leaf_size: int | None = None,
        n_jobs: int | None = None,
        progress: Progress = None,
    ) -> None:
        check_choice("algorithm", algorithm, ["auto", *BOUNDS])
        if leaf_size is not None:
            leaf_size = check_integer("leaf_size", leaf_size, 1)
        crew = check_crew(n_jobs, progress)
        rows = check_rows(X, metric, crew)
        if algorithm == "auto":
            tree = best_tree(rows, crew, leaf_size=leaf_size, may_copy=True)
        else:
            tree = build_tree(rows, algorithm, crew, leaf_size=leaf_size)
        # Cosine's scaled columns cannot give the rows back.
        tree.replace_rows(_copy(rows, crew) if tree.reads_rows or metric == "cosine" else None)
        self._tree, self._metric, self._shape = tree, metric, (len(rows), rows.width)
        self._leaf_size, self._n_jobs, self._crew = leaf_size, n_jobs, crew.quiet
        self._quick, self._columns = kernels.QuickSearch(tree), column_names(X)

    @property
    def algorithm(self) -> str:
        """The one in use, after "auto" has chosen."""
        return algorithm_of(self._tree)

    @property
    def metric(self) -> str:
        return self._metric

    @property
    def shape(self) -> tuple[int, int]:
        return self._shape

    def __len__(self) -> int:
        return self._shape[0]

    def __repr__(self) -> str:
        rows, columns = self._shape
        return f"Index({rows} x {columns}, algorithm={self.algorithm!r}, metric={self.metric!r})"

    def query(
        self,
        Q: ArrayLike | None = None,
        k: int = 1,
        *,
        farthest: bool = False,
        max_distance: ArrayLike | None = None,
        n_jobs: int | None = None,
        progress: Progress = None,
    ) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """The distances and row numbers of each query's k nearest rows, both (queries, k).

        Without Q, each row of X is a query and does not find itself. `farthest` gives the k
        farthest, farthest first. Neighbours beyond `max_distance` (one, or one for each query) are
        not sought, and come back as infinity and -1. `n_jobs=None` uses the index's own.
        """
        plain = progress is None and not farthest
        if plain and (found := self._quick.nearest(Q, k, max_distance, n_jobs)):
            return found
        if farthest and max_distance is not None:
            raise ValueError("max_distance limits the nearest rows, so it cannot go with farthest")
        search = self._nearest(Q, k, self._crew_for(n_jobs, progress), farthest, max_distance)
        return search.values, search.ids

    @overload
    def query_radius(
        self,
        Q: ArrayLike | None,
        r: ArrayLike,
        *,
        count_only: Literal[False] = False,
        sort: bool = True,
        n_jobs: int | None = None,
        progress: Progress = None,
    ) -> Neighbours: ...

    @overload
    def query_radius(
        self,
        Q: ArrayLike | None,
        r: ArrayLike,
        *,
        count_only: Literal[True],
        n_jobs: int | None = None,
        progress: Progress = None,
    ) -> NDArray[np.int64]: ...

    def query_radius(
        self,
        Q: ArrayLike | None,
        r: ArrayLike,
        *,
        count_only: bool = False,
        sort: bool = True,
        n_jobs: int | None = None,
        progress: Progress = None,
    ) -> Neighbours | NDArray[np.int64]:
        """The rows whose reported distance is at most r (one radius, or one for each query).

        Returns `(distances, indices, indptr)`: query i's hits, nearest first, are at
        `indptr[i]:indptr[i + 1]`. `sort=False` saves time by leaving each query's hits in no
        promised order. `count_only` returns just each query's number of hits.
        """
        if progress is None and count_only:
            if (counts := self._quick.count(Q, r, n_jobs)) is not None:
                return counts
        elif progress is None and (found := self._quick.within(Q, r, sort, n_jobs)):
            return tuple.__new__(Neighbours, found)  # its own constructor is Python, and slower
        crew = self._crew_for(n_jobs, progress)
        with leaving_no_thread():
            queries = self._queries(Q, crew)
            radii = check_radii(r, len(queries or self))
            tree = tree_for_batch(self._tree, queries, crew, kernels.Goal.COUNT, 0, radii)
            if count_only:
                return count_within(tree, queries, radii, crew, leave_out=Q is None)
            return search_within(tree, queries, radii, crew, leave_out=Q is None, sort=sort)

    def work(self, Q: ArrayLike | None = None, k: int = 1) -> Work:
        """Search the index's tree, and report the distances computed and what each rule pruned."""
        search = self._nearest(Q, k, self._crew, own_tree=True)
        return Work(len(search.ids), **search.work)

    def _crew_for(self, n_jobs: int | None, progress: Progress) -> Crew:
        if n_jobs is None and progress is None:
            return self._crew
        return check_crew(self._n_jobs if n_jobs is None else n_jobs, progress)

    @leaving_no_thread()
    def _nearest(
        self,
        Q: ArrayLike | None,
        k: int,
        crew: Crew,
        farthest: bool = False,
        max_distance: ArrayLike | None = None,
        own_tree: bool = False,
    ) -> "kernels.Search":
        k = check_k(k, len(self) - 1, "other rows") if Q is None else check_k(k, self._shape[0])
        queries, limits = self._queries(Q, crew), None
        if max_distance is not None:
            limits = check_radii(max_distance, len(queries or self), "max_distance")
        goal = kernels.Goal.FARTHEST if farthest else kernels.Goal.NEAREST
        return search_nearest(
            self._tree if own_tree else tree_for_batch(self._tree, queries, crew, goal, k, limits),
            queries,
            k,
            crew,
            farthest=farthest,
            leave_out=Q is None,
            keys=False,
            limits=limits,
        )

    def _queries(self, Q: ArrayLike | None, crew: Crew) -> "kernels.Rows | None":
        check_column_order(Q, self._columns, "Q")
        return None if Q is None else check_rows(Q, self._metric, crew, "Q", width=self._shape[1])

    def _array(self) -> NDArray:
        if self._tree.rows is not None:
            return self._tree.rows.array
        columns = self._tree.stored_columns()
        array = np.empty(self._shape, columns.dtype)
        array[self._tree.ids] = columns.T
        return array

    # A pickle holds only the rows and options. Building again is quick, suits the loading
    # machine's instruction set, and checks everything, so no damage can reach a kernel.
    def __getstate__(self) -> dict[str, Any]:
        return {
            "version": PICKLE_VERSION,
            "X": self._array(),
            "columns": self._columns,
            "algorithm": self.algorithm,
            "metric": self._metric,
            "leaf_size": self._leaf_size,
            "n_jobs": self._n_jobs,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if not _is_whole(state):
            raise ValueError("this pickled Index is damaged, or comes from a newer fastproto")
        options = {name: state[name] for name in PICKLED_OPTIONS}
        Index.__init__(self, **options)
        self._columns = tuple(state["columns"])


def _is_whole(state: object) -> bool:
    """A missing option would otherwise take its default, and so change the answers."""
    return (
        isinstance(state, dict)
        and state.keys() == {"version", "columns", *PICKLED_OPTIONS}
        and np.array_equal(state["version"], PICKLE_VERSION)
        and isinstance(state["columns"], tuple | list)
        and all(isinstance(name, str) for name in state["columns"])
    )


def _copy(rows: "kernels.Rows", crew: Crew) -> "kernels.Rows":
    array = np.empty(rows.array.shape, rows.array.dtype)

    def copy(start: int, stop: int) -> None:
        array[start:stop] = rows.array[start:stop]

    grain = 1 + 2**19 // rows.width
    run_ranges(copy, len(rows), crew.threads, seconds_each=rows.width * 3e-10, grain=grain)
    return kernels.Rows(array, rows.metric, rows.norms)
