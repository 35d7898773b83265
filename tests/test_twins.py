"""Repeated rows are searched once, and found as often as they occur."""

import pickle
import tracemalloc

import datasets
import numpy as np
import pytest
import reference
from checks import assert_knn, assert_radius, assert_same, every_metric

import fastproto as fp
from fastproto.scipy import KDTree


def repeated(kind, count=900, width=9):
    """Most rows have twins, from one to dozens. Half the queries are rows."""
    distinct, others = datasets.split(kind, count // 6, 10, width)
    picks = (len(distinct) * np.random.default_rng(0).random(count) ** 2).astype(int)
    return distinct[picks], np.vstack([distinct[:10], others])


@every_metric
@pytest.mark.parametrize("kind", ["uniform", "lattice"])
def test_nearest_farthest_and_within(kind, metric):
    X, Q = repeated(kind)
    for queries in (Q, Q[:1], None):
        assert_knn(X, queries, [1, 2, 10, 100], metric, leaf_sizes=(None, 7))
        assert_knn(X, queries, [1, 20], metric, farthest=True)
        assert_radius(X, queries, reference.knn(X, queries, 30, metric)[0][:, -1], metric)


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8", "int32"])
def test_every_stored_type_and_its_pickle(dtype):
    X, Q = repeated("uniform")
    X = datasets.as_dtype(X, dtype)
    index = pickle.loads(pickle.dumps(fp.Index(X, algorithm="kd_tree")))
    for queries in (Q, None):
        assert_same(index.query(queries, 12), reference.knn(X, queries, 12))


@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree", "brute"])
def test_twins_keep_their_own_limits(algorithm):
    X, _ = repeated("lattice")
    distances, rows = reference.knn(X, None, 15)
    limits = np.random.default_rng(0).choice([0, 1.5, np.inf], len(X))
    near = distances <= limits[:, None]
    found = fp.Index(X, algorithm=algorithm).query(None, 15, max_distance=limits)
    assert_same(found, (np.where(near, distances, np.inf), np.where(near, rows, -1)))


def test_rows_that_differ_by_the_least_amount_are_not_twins():
    X, Q = repeated("uniform")
    X[:, -1], Q[:, -1] = np.random.default_rng(0).choice([0, 5e-324], len(X)), 0
    assert_knn(X, Q, [10], "manhattan")


def test_close_pairs_include_twins():
    X, _ = repeated("lattice")
    close = np.triu(fp.pairwise_distances(X) <= 1.5, 1)
    assert KDTree(X).query_pairs(1.5) == set(map(tuple, np.argwhere(close).tolist()))


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_work_depends_on_the_distinct_rows(algorithm):
    X, Q = repeated("uniform", 3000, 24)
    index, distinct = fp.Index(X, algorithm=algorithm), len(np.unique(X, axis=0))
    few, own = index.work(Q, 100), index.work(None, 100)
    assert max(few.scanned, few.screened) <= 1.1 * distinct * len(Q)
    assert max(own.scanned, own.screened) <= 1.2 * distinct**2


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("mass", [0, 3000])
def test_progress_counts_every_row(algorithm, mass):
    X, _ = repeated("uniform", 1200)
    X, reports = np.vstack([X, X[[0] * mass]]), []
    index = fp.Index(X, algorithm=algorithm)
    found = index.query(None, 3, progress=lambda *report: reports.append(report))
    assert_same(found, reference.knn(X, None, 3))
    assert reports[-1] == ("searching", len(X), len(X))


@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree", "brute"])
def test_counting_a_mass_of_twins_stores_none(algorithm):
    X, _ = repeated("uniform", 50_000)
    index = fp.Index(np.vstack([X, X[[0] * 30_000]]), algorithm=algorithm, n_jobs=1)
    tracemalloc.start()
    counts = index.query_radius(X[[0] * 64], 0.0, count_only=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (counts == 30_000 + (X[0] == X).all(axis=1).sum()).all()
    assert peak < 16 * 30_000
