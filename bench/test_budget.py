"""`select` against per-class k-means medoids and all the rows; `compact` against FCNN and STOLP."""

import statistics
import tracemalloc
from functools import partial

import numpy as np
import pytest
import racing

import fastproto as fp

SETS = ["banana", "letter", "satimage", "magic", "fashion", "packages"]
MOST_ROWS = 15_000


def splits(dataset, name):
    """Three seeded 80/20 splits, as (X, y, X_test, y_test)."""
    X, y = dataset(name, MOST_ROWS)
    if name == "magic":  # its columns are in different units
        X = (X - X.mean(axis=0)) / X.std(axis=0)
    for seed in range(3):
        train, test = np.split(np.random.default_rng(seed).permutation(len(X)), [len(X) * 4 // 5])
        yield X[train], y[train], X[test], y[test]


def medoids(X, y, fraction):
    """The row nearest each centre of k-means, run on each class for its share of the size."""
    KMeans = pytest.importorskip("sklearn.cluster").KMeans
    kept = []
    for label in np.unique(y):
        members = np.flatnonzero(y == label)
        rows, count = X[members], max(1, round(fraction * len(members)))
        centres = KMeans(count, n_init=1, random_state=0).fit(rows).cluster_centers_
        kept.append(members[fp.Index(rows).query(centres)[1][:, 0]])
    return np.concatenate(kept)


def accuracy(X, y, X_test, y_test, kept):
    return 100 * np.mean(y[kept][fp.Index(X[kept]).query(X_test)[1][:, 0]] == y_test)


def contenders(X, y, X_test, y_test, fraction):
    """The accuracies of `select`, the medoids, a random sample and all the rows."""
    theirs = medoids(X, y, fraction)
    ours = fp.select(X, y, len(theirs)).indices
    random = np.random.default_rng(0).permutation(len(X))[: len(theirs)]
    return [accuracy(X, y, X_test, y_test, kept) for kept in (ours, theirs, random, slice(None))]


@pytest.mark.parametrize("fraction", [0.01, 0.05])
def test_accuracy(dataset, figure, fraction):
    leads, matched = [], 0
    for name in SETS:
        scores = [contenders(*split, fraction) for split in splits(dataset, name)]
        ours, theirs, random, full = np.mean(scores, axis=0)
        assert ours > random
        leads.append(ours - theirs)
        matched += ours >= full
        detail = f"select {ours:.1f}, medoids {theirs:.1f}, random {random:.1f}, all {full:.1f}"
        figure(leads[-1], f"{name}, over medoids", unit="pt", at_least=0, detail=detail)
    figure(np.mean(leads), "mean over medoids", unit="pt", at_least=4.5)
    figure(matched, "sets as good as all rows", unit="", at_least=4 if fraction == 0.05 else None)


def test_compact_size(dataset, figure):
    shares = []
    for name in SETS:
        sizes = []
        for X, y, _, _ in splits(dataset, name):
            selection = fp.condense(X, y, method="compact")
            np.testing.assert_array_equal(fp.verify(X, y, selection), selection.conflicts)
            sizes.append([len(selection), len(fp.condense(X, y, method="fcnn"))])
        ours, theirs = np.mean(sizes, axis=0)
        shares.append(ours / theirs)
        figure(shares[-1], f"{name}, of fcnn's", detail=f"{ours:.0f} rows; fcnn {theirs:.0f}")
    figure(statistics.geometric_mean(shares), "geometric mean", at_most=0.8)


@pytest.mark.parametrize("name", SETS)
def test_compact_time(race, dataset, name):
    X, y, _, _ = next(splits(dataset, name))
    race(
        partial(fp.condense, X, y, method="compact"),
        {"our stolp": partial(fp.condense, X, y)},
        check=lambda ours, theirs: len(ours) <= len(theirs),
        target=0.1,
    )


def test_select_all_of_fashion(race, dataset):
    X, y = dataset("fashion")
    race(
        partial(fp.select, X, y, 0.05), {"k-means medoids": partial(medoids, X, y, 0.05)}, target=1
    )


def test_select_checkerboard(race, dataset):
    X, y = dataset("checkerboard")
    race(partial(fp.select, X, y, 0.01), {"our stolp": partial(fp.condense, X, y)}, target=0.1)


def test_select_memory(dataset, figure):
    each = []
    for rows in (17_500, 70_000):
        X, y = dataset("fashion", rows)
        tracemalloc.start()
        seconds, _ = racing.timed(partial(fp.select, X, y, 0.05))
        each.append(tracemalloc.get_traced_memory()[1] / len(X))
        tracemalloc.stop()
        figure(each[-1] / 1000, f"a row, of {len(X)}", unit="kB", detail=racing.duration(seconds))
    figure(each[1] / each[0], "a row, as rows quadruple", at_most=1.1)
