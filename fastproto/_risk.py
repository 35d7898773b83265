"""Zagoruiko's risk: how much nearer a row is to another class than to its own."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastproto._auto import best_tree
from fastproto._kernels import kernels
from fastproto._labels import encode_labels, members_of_classes
from fastproto._parallel import run_each
from fastproto._progress import Crew, Progress
from fastproto._search import search_nearest
from fastproto._validation import check_crew, check_rows

Found = tuple[NDArray[np.float64], NDArray[np.int64]]


@dataclass(frozen=True)
class Risk:
    """For each row: its nearest other row of its class (ally) and of another class (enemy).

    A row with no ally has ally -1, at distance infinity. For cosine, the distances are those
    between the scaled rows, so that `ratio` is their quotient.
    """

    ratio: NDArray[np.float64]
    ally: NDArray[np.int64]
    ally_distance: NDArray[np.float64]
    enemy: NDArray[np.int64]
    enemy_distance: NDArray[np.float64]


def risk(
    X: ArrayLike,
    y: ArrayLike,
    *,
    metric: str = "euclidean",
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Risk:
    """Each row's ally distance over its enemy distance. Above 1, its neighbour is an enemy.

    >>> risk([[0], [1], [3], [7]], ["a", "a", "b", "b"]).ratio
    array([0.33333333, 0.5       , 2.        , 0.66666667])
    """
    crew = check_crew(n_jobs, progress)
    rows = check_rows(X, metric, crew)
    codes = encode_labels(y, len(rows)).codes
    return measure_risk(rows, codes, best_tree(rows, crew, tags=codes), crew)


def measure_risk(
    rows: "kernels.Rows", codes: NDArray[np.int32], tree: "kernels.Tree", crew: Crew
) -> Risk:
    """`tree` holds the rows, tagged with their classes."""
    ally_keys, ally = find_allies(rows, codes, crew)
    enemies = search_nearest(tree, rows, 1, crew, tags=codes, phase="finding enemies")
    ally_distance = lengths_of(rows, ally_keys)
    enemy_distance = lengths_of(rows, enemies.values[:, 0])
    ratio = risk_ratio(ally_distance, enemy_distance)
    return Risk(ratio, ally, ally_distance, enemies.ids[:, 0], enemy_distance)


def lengths_of(rows: "kernels.Rows", keys: NDArray[np.float64]) -> NDArray[np.float64]:
    """Keys as distances that obey the triangle inequality."""
    return np.sqrt(keys) if rows.metric <= kernels.Metric.COSINE else keys


def risk_ratio(ally: NDArray[np.float64], enemy: NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(all="ignore"):
        ratio = ally / enemy
    ratio[(enemy == 0) | (ally == np.inf)] = np.inf
    return ratio


def find_allies(rows: "kernels.Rows", codes: NDArray[np.int32], crew: Crew) -> Found:
    """The key and row of each row's nearest other row in its class, from a tree for each class."""
    keys, allies = np.full(len(rows), np.inf), np.full(len(rows), -1)
    classes = [members for members in members_of_classes(codes) if len(members) > 1]
    done = 0

    def search_class(members: NDArray[np.int64], crew: Crew) -> None:
        part = rows.take(members)
        found = search_nearest(best_tree(part, crew), part, 1, crew, leave_out=True)
        keys[members], allies[members] = found.values[:, 0], members[found.ids[:, 0]]

    def report(phase: str, searched: int, _total: int) -> None:
        if phase == "searching":
            crew.report("finding allies", done + searched, len(rows))

    # Small classes get a thread each; large ones share all the threads.
    small = [members for members in classes if len(members) ** 2 * rows.width < 2**25]
    if small:
        done = sum(map(len, small))
        seconds_each = 2e-5 + 1e-7 * done / len(small)
        run_each(lambda i: search_class(small[i], Crew()), len(small), crew.threads, seconds_each)
    for members in classes:
        if len(members) ** 2 * rows.width >= 2**25:
            search_class(members, Crew(crew.threads, crew.progress and report))
            done += len(members)
    crew.report("finding allies", len(rows), len(rows))
    return keys, allies
