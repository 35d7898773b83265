"""The screen's short cuts save work, and change no result."""

import datasets
import numpy as np
import pytest
import reference
from checks import assert_same, every_metric

import fastproto as fp


@every_metric
@pytest.mark.parametrize("farthest", [False, True])
@pytest.mark.parametrize("k", [20, 60])
def test_a_guessed_bound_that_is_too_low_is_searched_again(k, farthest, metric):
    X, Q = datasets.split("low_rank", 4000, 70, 12)
    X = X[reference.knn(X, Q[:1], len(X), metric, farthest)[1][0]]  # the best come first
    X = np.vstack([X[: k - 1], X[: k - 2 : -1]])  # but for the k-th
    index = fp.Index(X, algorithm="brute", metric=metric)
    assert farthest or index.work(Q[:1], k).screened == 2 * len(X)
    for queries in (Q[:1], Q):
        expected = reference.knn(X, queries, k, metric, farthest)
        assert_same(index.query(queries, k, farthest=farthest), expected)


def test_guesses_are_seldom_wrong_on_shuffled_rows_and_pause_on_sorted_ones():
    for kind, most in (("uniform", 1.01), ("sorted", 1.15)):
        X, Q = datasets.split(kind, 5000, 1000, 6)
        work = fp.Index(X, algorithm="brute", n_jobs=1).work(Q, 30)
        assert work.screened <= most * len(X) * len(Q)


@pytest.mark.parametrize("limit", [0.2, 0.5, 3.0])
def test_a_guess_beside_a_limit(limit):
    X, Q = datasets.split("sorted", 3000, 100, 6)
    distances, rows = reference.knn(X, Q, 50)
    near = distances <= limit
    found = fp.Index(X, algorithm="brute").query(Q, 50, max_distance=limit)
    assert_same(found, (np.where(near, distances, np.inf), np.where(near, rows, -1)))


@every_metric
@pytest.mark.parametrize("width", [15, 16, 17, 63, 64, 65, 128, 201])
def test_rows_of_bytes_of_any_width(width, metric):
    X, Q = np.split(np.random.default_rng(0).integers(256, size=(120, width), dtype="u1"), [110])
    index = fp.Index(X, algorithm="brute", metric=metric)
    for queries in (Q, Q + 0.5, None):
        assert_same(index.query(queries, 20), reference.knn(X, queries, 20, metric))


@pytest.mark.parametrize("width", [2**15, 2**15 + 1, 2**17 + 2**12])
def test_the_largest_sums_of_bytes(width):
    X = np.repeat(np.array([[0], [255], [1]], np.uint8), width, axis=1)
    assert_same(fp.Index(X, algorithm="brute").query(X, 3), reference.knn(X, X, 3))


def test_heavy_tails_leave_the_manhattan_screen_most_of_its_use():
    X, Q = datasets.split("heavy_tailed", 2000, 50, 128)
    work = fp.Index(X, algorithm="brute", metric="manhattan").work(Q, 5)
    assert work.scanned < 0.1 * work.screened
