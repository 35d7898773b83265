"""A few queries take a short way that reuses its memory. No call may leave a trace on the next."""

import datasets
import numpy as np
import pytest
import reference
from checks import assert_same, every_metric, indexes, narrow_and_wide

import fastproto as fp


@every_metric
@narrow_and_wide
def test_any_run_of_small_calls(width, metric):
    X, queries = datasets.split("duplicates", 400, 31, width)
    rng = np.random.default_rng(0)
    for index, _ in indexes(X, metric):
        for _ in range(25):
            Q, k = queries[: rng.choice([1, 2, 9, 31])], int(rng.choice([1, 3, 8, 9, 60, 400]))
            distances, rows = reference.knn(X, Q, k, metric)
            r = float(np.median(distances))
            within, near = reference.radius(X, Q, r, metric), distances <= r
            job = rng.integers(4)
            if job == 0:
                assert_same(index.query(Q, k, n_jobs=2), (distances, rows))
            elif job == 1:
                expected = np.where(near, distances, np.inf), np.where(near, rows, -1)
                assert_same(index.query(Q, k, max_distance=r), expected)
            elif job == 2:
                assert_same(index.query_radius(Q, r), within)
            else:
                assert_same([index.query_radius(Q, r, count_only=True)], [np.diff(within[2])])


def test_a_refused_call_leaves_the_index_usable():
    index = fp.Index([[1.0, 0], [0, 1]], metric="cosine")
    with pytest.raises(ValueError, match="zero"):
        index.query(np.zeros((1, 2)))
    with pytest.raises(ValueError, match="n_jobs"):
        index.query(np.ones((1, 2)), n_jobs=0)
    assert index.query(np.array([[0.0, 5]]))[1].tolist() == [[1]]


@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree", "brute"])
def test_dear_queries_go_either_way_by_turns(algorithm):
    X, Q = datasets.split("uniform", 12_000, 31, 24)
    index, expected = fp.Index(X, algorithm=algorithm), reference.knn(X, Q, 3)
    for _ in range(20):
        assert_same(index.query(Q, 3), expected)


def test_a_few_queries_with_very_many_hits():
    X = datasets.make("uniform", 70_000, 2)
    index = fp.Index(X)
    for r in (2.0, 0.01):
        assert_same(index.query_radius(X[:2], r), reference.radius(X, X[:2], r))
