"""The definitions, read literally in NumPy: slow, and sharing no code with the package.

A *key* is the value that neighbours are compared by: the squared distance for the Euclidean and
cosine metrics, the distance itself for the others. Every result names rows of the caller's X.
"""

import math
import zlib
from collections import Counter
from itertools import combinations
from typing import NamedTuple

import numpy as np

METRICS = ("euclidean", "cosine", "manhattan", "chebyshev")
EDITORS = ("holdout", "multiedit", "wilson", "repeated", "all_knn", "tomek")


def summary(indices):
    """A selection in the form that expected.json records."""
    indices = np.asarray(indices, dtype="<i8")
    return {"size": len(indices), "first": indices[:8].tolist(), "crc32": zlib.crc32(indices)}


# Distances


def points(X, metric="euclidean"):
    """The float64 rows that the metric measures: scaled to unit length for cosine."""
    X = np.array(X, dtype=np.float64, ndmin=2)
    if metric == "cosine":
        X = X / np.sqrt(keys(X, np.zeros((1, X.shape[1])), "euclidean"))
    return X


def keys(A, B, metric="euclidean"):
    """The keys between two sets of `points`, accumulated in column order."""
    total = np.zeros((len(A), len(B)))
    for a, b in zip(A.T, B.T, strict=True):
        difference = np.abs(a[:, None] - b[None, :])
        if metric == "chebyshev":
            total = np.maximum(total, difference)
        else:
            total += difference if metric == "manhattan" else difference * difference
    return total


def key_rows(A, B, metric="euclidean"):
    """Yield each row of `keys` in turn, never holding the whole matrix."""
    B = np.asfortranarray(B)
    step = 1 + 30_000 // max(len(B), 1)
    for first in range(0, len(A), step):
        yield from keys(A[first : first + step], B, metric)


def length(key, metric):
    """The distance that obeys the triangle inequality, which risk and diameters use."""
    return np.sqrt(key) if metric in ("euclidean", "cosine") else key


def reported(key, metric):
    return key / 2 if metric == "cosine" else length(key, metric)


def pairwise_distances(X, Y=None, metric="euclidean"):
    Y = X if Y is None else Y
    return reported(keys(points(X, metric), points(Y, metric), metric), metric)


def diameter(X, metric="euclidean"):
    X = points(X, metric)
    return length(max(row.max() for row in key_rows(X, X, metric)), metric)


# Search


def ranked(X, Q, metric, farthest=False):
    """Yield each query's (reported distances, rows) in order; Q=None is leave-one-out."""
    X = points(X, metric)
    for query, key in enumerate(key_rows(X if Q is None else points(Q, metric), X, metric)):
        rows = np.argsort(-key if farthest else key, kind="stable")
        if Q is None:
            rows = rows[rows != query]
        yield reported(key[rows], metric), rows


def knn(X, Q=None, k=1, metric="euclidean", farthest=False):
    """(distances, indices), each of shape (queries, k)."""
    found = [(d[:k].copy(), rows[:k].copy()) for d, rows in ranked(X, Q, metric, farthest)]
    return np.array([d for d, _ in found]), np.array([rows for _, rows in found])


def radius(X, Q, r, metric="euclidean"):
    """(distances, indices, indptr) of the rows whose reported distance is at most r."""
    radii = np.broadcast_to(r, len(X) if Q is None else len(np.atleast_2d(Q)))
    hits = [(d[d <= r], i[d <= r]) for (d, i), r in zip(ranked(X, Q, metric), radii, strict=True)]
    distances, indices = zip(*hits, strict=True)
    return np.concatenate(distances), np.concatenate(indices), np.cumsum([0, *map(len, indices)])


# Risk


class Risk(NamedTuple):
    ratio: np.ndarray
    ally: np.ndarray  # -1 for a row that is alone in its class
    ally_distance: np.ndarray
    enemy: np.ndarray
    enemy_distance: np.ndarray


def risk(X, y, metric="euclidean"):
    X, y = points(X, metric), np.asarray(y)
    ally, enemy = np.zeros((2, len(X)), dtype=np.int64)
    to_ally, to_enemy = np.zeros((2, len(X)))
    for row, key in enumerate(key_rows(X, X, metric)):
        key[row] = np.inf
        allies, enemies = np.where(y == y[row], key, np.inf), np.where(y != y[row], key, np.inf)
        ally[row], to_ally[row] = allies.argmin(), length(allies.min(), metric)
        enemy[row], to_enemy[row] = enemies.argmin(), length(enemies.min(), metric)
    ally[to_ally == np.inf] = -1
    with np.errstate(all="ignore"):
        ratio = np.where(to_enemy == 0, np.inf, to_ally / to_enemy)
    return Risk(ratio, ally, to_ally, enemy, to_enemy)


# Condensing


class Duplicates(NamedTuple):
    rows: np.ndarray  # the standing rows, ascending
    standing: np.ndarray  # for each row, the row that stands for its group
    conflicts: np.ndarray
    lost_classes: tuple


def classes(y):
    """The labels in order of first appearance."""
    return list(dict.fromkeys(np.asarray(y).tolist()))


def vote(labels):
    """The most frequent label; a tie goes to the one that comes first."""
    counts = Counter(labels.tolist())
    return max(counts, key=counts.get)


def duplicates(X, y, metric="euclidean"):
    X, y = points(X, metric), np.asarray(y)
    groups = {}
    for row, coordinates in enumerate(np.where(np.abs(X) < 1e-140, 0.0, X).tolist()):
        groups.setdefault(tuple(coordinates), []).append(row)
    standing = np.zeros(len(X), dtype=np.int64)
    for group in groups.values():
        winner = vote(y[group])
        standing[group] = next(row for row in group if y[row] == winner)
    rows = np.unique(standing)
    lost = tuple(label for label in classes(y) if label not in y[rows])
    return Duplicates(rows, standing, np.flatnonzero(y != y[standing]), lost)


class Growth:
    """Prototypes in the order chosen, and how near each of `rows` is to them."""

    def __init__(self, X, y, metric, rows, prototypes=()):
        self.X, self.y, self.metric, self.rows = X, y, metric, rows
        self.points = np.asfortranarray(points(X[rows], metric))
        self.own, self.foreign = np.full((2, len(rows)), np.inf)
        self.nearest_foreign = np.full(len(rows), -1)
        self.prototypes = []
        self.chosen = np.zeros(len(X), dtype=bool)
        for row in prototypes:
            self.add(row)

    def add(self, row):
        self.prototypes.append(int(row))
        self.chosen[row] = True
        key = keys(points(self.X[row], self.metric), self.points, self.metric)[0]
        same = self.y[self.rows] == self.y[row]
        self.own[same] = np.minimum(self.own, key)[same]
        wins_tie = (key == self.foreign) & (row < self.nearest_foreign)
        nearer = ~same & ((key < self.foreign) | wins_tie)
        self.foreign[nearer], self.nearest_foreign[nearer] = key[nearer], row

    def misclassified(self):
        return ~(self.own < self.foreign)

    def candidates(self):
        return self.misclassified() & ~self.chosen[self.rows]

    def unseeded(self, labels):
        """The rows of each of these classes that has no prototype yet."""
        seeded = set(self.y[self.prototypes].tolist())
        return [self.rows[self.y[self.rows] == label] for label in labels if label not in seeded]

    def risk(self):
        """W among `rows`, looked up by row number."""
        W = np.zeros(len(self.X))
        W[self.rows] = risk(self.X[self.rows], self.y[self.rows], self.metric).ratio
        return W


def misclassified(X, y, prototypes, metric="euclidean"):
    """The rows whose nearest own prototype is not strictly nearer than every foreign one."""
    growth = Growth(np.asarray(X), np.asarray(y), metric, np.arange(len(X)), prototypes)
    return np.flatnonzero(growth.misclassified())


def begin(X, y, metric, start):
    """The growth over the standing rows, from `start`'s standing rows, and the class order."""
    X, y = np.asarray(X), np.asarray(y)
    groups = duplicates(X, y, metric)
    start = () if start is None else start
    prototypes = dict.fromkeys(groups.standing[row] for row in start if row not in groups.conflicts)
    return Growth(X, y, metric, groups.rows, prototypes), classes(y[groups.rows])


def grow_by_risk(growth, W, labels, tolerance=0.0):
    for members in growth.unseeded(labels):
        growth.add(members[W[members].argmax()])
    while growth.candidates().sum() > tolerance * len(growth.rows):
        wrong = growth.rows[growth.candidates()]
        growth.add(wrong[W[wrong].argmax()])
    return np.array(growth.prototypes)


def noise(X, y, max_risk, metric="euclidean"):
    """(the standing rows that `max_risk` sets aside, the classes spared whole)."""
    growth, _ = begin(X, y, metric, None)
    kept, spared = spare(growth.y, growth.rows, growth.risk()[growth.rows] <= max_risk)
    return np.setdiff1d(growth.rows, kept), spared


def stolp(X, y, metric="euclidean", start=None, max_risk=None, tolerance=0.0):
    growth, labels = begin(X, y, metric, start)
    W = growth.risk()
    if max_risk is not None:
        rows = np.setdiff1d(growth.rows, noise(X, y, max_risk, metric)[0])
        carried = [row for row in growth.prototypes if row in rows]
        growth = Growth(growth.X, growth.y, metric, rows, carried)
    return grow_by_risk(growth, W, labels, tolerance)


def stolp_pairwise(X, y, metric="euclidean", start=None, tolerance=0.0):
    growth, labels = begin(X, y, metric, start)
    X, y, prototypes = growth.X, growth.y, list(growth.prototypes)
    members = {label: growth.rows[y[growth.rows] == label] for label in labels}
    diameters = {label: diameter(X[rows], metric) for label, rows in members.items()}
    gaps = {}
    for pair in combinations(labels, 2):
        A, B = (points(X[members[label]], metric) for label in pair)
        gaps[pair] = length(min(row.min() for row in key_rows(A, B, metric)), metric)
    for pair in sorted(gaps, key=gaps.get):  # stable, so equal gaps stay in class order
        if gaps[pair] > diameters[pair[0]] + diameters[pair[1]]:
            prototypes += [members[label][0] for label in pair if label not in y[prototypes]]
            continue
        carried = [row for row in prototypes if y[row] in pair]
        two = Growth(X, y, metric, np.union1d(members[pair[0]], members[pair[1]]), carried)
        prototypes += grow_by_risk(two, two.risk(), pair, tolerance)[len(carried) :].tolist()
    return grow_by_risk(
        Growth(X, y, metric, growth.rows, prototypes), growth.risk(), labels, tolerance
    )


def hart(X, y, metric="euclidean", start=None):
    growth, labels = begin(X, y, metric, start)
    for members in growth.unseeded(labels):
        growth.add(members[0])
    while growth.candidates().any():
        for position, row in enumerate(growth.rows):
            if not growth.own[position] < growth.foreign[position] and not growth.chosen[row]:
                growth.add(row)
    return np.array(growth.prototypes)


def fcnn(X, y, metric="euclidean", start=None):
    growth, labels = begin(X, y, metric, start)
    seeds = []
    for members in growth.unseeded(labels):
        own = points(growth.X[members], metric)
        mean = np.array([[math.fsum(column) / len(own) for column in own.T]])
        seeds.append(members[keys(mean, own, metric).argmin()])
    for row in sorted(seeds):
        growth.add(row)
    while (wrong := growth.candidates()).any():
        additions = []
        for prototype in np.unique(growth.nearest_foreign[wrong]):
            assigned = wrong & (growth.nearest_foreign == prototype)
            additions.append(growth.rows[assigned][growth.foreign[assigned].argmin()])
        for row in sorted(additions):
            growth.add(row)
    return np.array(growth.prototypes)


def condense(X, y, method="stolp", **options):
    methods = {"stolp": stolp, "stolp_pairwise": stolp_pairwise, "hart": hart, "fcnn": fcnn}
    return methods[method](X, y, **options)


# Editing: each editor returns (the rows kept, the set of classes spared)


def spare(y, rows, keep):
    """Apply one pass to `rows`, leaving alone any class that it would empty."""
    spared = set(y[rows].tolist()) - set(y[rows[keep]].tolist())
    return rows[keep | np.array([label in spared for label in y[rows].tolist()])], spared


def upheld(X, y, rows, judges, k, metric):
    """Whether each row wins the vote of its k nearest judges; None means the other `rows`."""
    if judges is None:
        neighbours = rows[knn(X[rows], None, k, metric)[1]]
    else:
        neighbours = judges[knn(X[judges], X[rows], k, metric)[1]]
    return np.array([vote(labels) for labels in y[neighbours]]) == y[rows]


def deal(y, rows, parts, generator):
    shuffled = rows[generator.permutation(len(rows))]
    hands = [shuffled[y[shuffled] == label] for label in classes(y)]
    return [np.sort(np.concatenate([hand[p::parts] for hand in hands])) for p in range(parts)]


def holdout(X, y, k, metric, generator):
    test, judges = deal(y, np.arange(len(X)), 2, generator)
    return spare(y, test, upheld(X, y, test, judges, k, metric))


def multiedit(X, y, k, metric, generator):
    rows, spared, quiet_passes = np.arange(len(X)), set(), 0
    while quiet_passes < 5:
        parts = deal(y, rows, 3, generator)
        if min(map(len, parts)) < k:
            break
        keep = np.zeros(len(X), dtype=bool)
        for judges, judged in zip(parts, parts[1:] + parts[:1], strict=True):
            keep[judged] = upheld(X, y, judged, judges, k, metric)
        survivors, spared_now = spare(y, rows, keep[rows])
        quiet_passes = quiet_passes + 1 if len(survivors) == len(rows) else 0
        rows, spared = survivors, spared | spared_now
    return rows, spared


def wilson(X, y, k, metric):
    rows = np.arange(len(X))
    return spare(y, rows, upheld(X, y, rows, None, k, metric))


def repeated(X, y, k, metric):
    rows, spared = np.arange(len(X)), set()
    while len(rows) > k:
        survivors, spared_now = wilson(X[rows], y[rows], k, metric)
        spared |= spared_now
        if len(survivors) == len(rows):
            break
        rows = rows[survivors]
    return rows, spared


def all_knn(X, y, k, metric):
    rows = np.arange(len(X))
    votes = [upheld(X, y, rows, None, size, metric) for size in range(1, k + 1)]
    return spare(y, rows, np.all(votes, axis=0))


def tomek(X, y, metric):
    rows, nearest = np.arange(len(X)), knn(X, None, 1, metric)[1][:, 0]
    return spare(y, rows, ~((nearest[nearest] == rows) & (y[nearest] != y)))


class Edited(NamedTuple):
    indices: np.ndarray
    spared_classes: set


def edit(X, y, method="wilson", k=None, random_state=0, metric="euclidean"):
    X, y = np.asarray(X), np.asarray(y)
    if method == "tomek":
        return Edited(*tomek(X, y, metric))
    if method in ("holdout", "multiedit"):
        editor = holdout if method == "holdout" else multiedit
        return Edited(*editor(X, y, k or 1, metric, np.random.default_rng(random_state)))
    editor = {"wilson": wilson, "repeated": repeated, "all_knn": all_knn}[method]
    return Edited(*editor(X, y, k or 3, metric))
