"""The size of a batch chooses how it is searched, and never what it finds."""

import datasets
import numpy as np
import pytest
import reference
from checks import assert_same, every_metric

import fastproto as fp
from fastproto import _unscreened


@pytest.fixture
def copies(monkeypatch):
    """The trees that are built to do without a screen."""
    built, build = [], _unscreened.build_tree

    def record(*arguments, **options):
        built.append(build(*arguments, **options))
        return built[-1]

    monkeypatch.setattr(_unscreened, "build_tree", record)
    return built


@every_metric
@pytest.mark.parametrize("dtype", ["float64", "float32", "uint8"])
@pytest.mark.parametrize(("kind", "width"), [("lattice", 5), ("duplicates", 2), ("clustered", 16)])
def test_queries_that_share_a_home_leaf(kind, width, dtype, metric):
    X, Q = datasets.split(kind, 500, 200, width)
    X = np.maximum(datasets.as_dtype(X, dtype), 1) if dtype == "uint8" else X.astype(dtype)
    for queries in (Q, X[::2], None):
        distances, rows = reference.knn(X, queries, 17, metric)
        for leaf_size in (None, 12, 200):
            index = fp.Index(X, algorithm="kd_tree", metric=metric, leaf_size=leaf_size)
            for k in range(1, 18):
                assert_same(index.query(queries, k), (distances[:, :k], rows[:, :k]), f"k={k}")


@pytest.mark.parametrize("k", [1, 5, 12])
def test_a_limit_for_each_query_in_a_shared_leaf(k):
    X = datasets.make("lattice", 600, 5)
    distances, rows = reference.knn(X, None, k)
    limits = np.random.default_rng(0).choice([0, 1, np.sqrt(2), np.inf], len(X))
    near = distances <= limits[:, None]
    expected = np.where(near, distances, np.inf), np.where(near, rows, -1)
    assert_same(fp.Index(X).query(None, k, max_distance=limits), expected)


@every_metric
@pytest.mark.parametrize("kind", ["lattice", "heavy_tailed", "exponential", "tiny", "huge"])
def test_any_batch_size_in_a_deep_tree(kind, metric):
    X, Q = datasets.split(kind, 1500, 70, 4)
    index = fp.Index(X, algorithm="kd_tree", metric=metric, leaf_size=5)
    distances, rows = reference.knn(X, Q, 10, metric)
    for size in (1, 2, 4, 5, 31, 70):
        expected = distances[:size], rows[:size]
        assert_same(index.query(Q[:size], 10), expected)
        radii = distances[:size, -1]
        assert_same(
            index.query_radius(Q[:size], radii), reference.radius(X, Q[:size], radii, metric)
        )


@every_metric
@pytest.mark.parametrize("kind", ["uniform", "lattice"])
def test_any_batch_size_in_a_tree_too_large_for_the_cache(kind, metric):
    X, Q = datasets.split(kind, 55_000, 40, 5)
    index = fp.Index(X, algorithm="kd_tree", metric=metric)
    nearest, farthest = (reference.knn(X, Q, 20, metric, far) for far in (False, True))
    for size in (1, 3, 40):
        assert_same(index.query(Q[:size], 20), [part[:size] for part in nearest])
        assert_same(index.query(Q[:size], 20, farthest=True), [part[:size] for part in farthest])
    radii = nearest[0][:, -1]
    assert_same(index.query_radius(Q, radii), reference.radius(X, Q, radii, metric))


@every_metric
@pytest.mark.parametrize("algorithm", ["brute", "ball_tree"])
def test_a_batch_that_would_defeat_the_screen_does_without(copies, algorithm, metric):
    X, Q = datasets.split("clustered", 300, 1100, 20)
    X = X.astype(np.float32)
    index = fp.Index(X, algorithm=algorithm, metric=metric)
    assert index.work(Q, 100).screened > 0
    for queries in (Q[:300], None):
        for farthest in (False, True):
            expected = reference.knn(X, queries, 100, metric, farthest)
            assert_same(index.query(queries, 100, farthest=farthest), expected)
    radii = reference.knn(X, Q, 150, metric)[0][:, -1]
    expected = reference.radius(X, Q, radii, metric)
    assert_same(index.query_radius(Q, radii), expected)
    assert_same([index.query_radius(Q, radii, count_only=True)], [np.diff(expected[2])])
    assert len(copies) == 6


def test_a_large_batch_keeps_a_screen_that_works(copies):
    X, Q = datasets.split("uniform", 3000, 1100, 64)
    found = fp.Index(X, algorithm="brute").query(Q, 5)
    assert_same([part[:20] for part in found], reference.knn(X, Q[:20], 5))
    assert not copies
