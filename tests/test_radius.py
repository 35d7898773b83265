import datasets
import numpy as np
import pytest
import reference
from checks import assert_radius, assert_same, every_metric, indexes, narrow_and_wide

import fastproto as fp


@every_metric
@narrow_and_wide
@pytest.mark.parametrize("kind", datasets.KINDS)
def test_the_boundary_is_the_reported_distance(kind, width, metric):
    X, Q = datasets.split(kind, 250, 20, width)
    edges = reference.knn(X, Q, 9, metric)[0][:, -1]
    for r in (edges, np.nextafter(edges, 0), np.median(edges)):
        assert_radius(X, Q, r, metric, leaf_sizes=(None, 10))


@every_metric
@narrow_and_wide
@pytest.mark.parametrize("r", [0, 5e-324, 0.1, 1e200, np.inf])
def test_leave_one_out_keeps_a_rows_twins(r, width, metric):
    assert_radius(datasets.make("duplicates", 90, width), None, r, metric, leaf_sizes=(None, 1))


def test_comparing_squares_would_lose_this_row():
    r = np.sqrt(3.0)
    assert r * r < 3
    assert fp.Index([[1, 1, 1]]).query_radius([[0, 0, 0]], r).indices.tolist() == [0]


@narrow_and_wide
def test_no_hits(width):
    X = datasets.make("uniform", 100, width)
    assert_radius(X, X[:3] + 10, 0.5)


@narrow_and_wide
@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8", "int16", "bool"])
def test_any_type(dtype, width):
    X = datasets.as_dtype(datasets.make("clustered", 150, width), dtype)
    assert_radius(X, None, reference.knn(X, None, 5)[0][:, -1])


@narrow_and_wide
def test_threads_change_nothing(width):
    X, Q = datasets.split("clustered", 6000, 3000, width)
    index = fp.Index(X)
    distances, rows = index.query(Q, k=30)
    for n_jobs in (1, 3):
        found = index.query_radius(Q, distances[:, -1], n_jobs=n_jobs)
        assert_same(found, (distances.ravel(), rows.ravel(), np.arange(3001) * 30))


@narrow_and_wide
@pytest.mark.parametrize("own_rows", [False, True])
def test_unsorted_hits_are_the_same_hits(width, own_rows):
    X, Q = datasets.split("uniform", 400, 50, width)
    Q, r = None if own_rows else Q, 0.3 * width**0.5
    expected = reference.radius(X, Q, r)
    for index, note in indexes(X):
        distances, rows, offsets = index.query_radius(Q, r, sort=False)
        order = np.lexsort([rows, distances, np.arange(len(offsets) - 1).repeat(np.diff(offsets))])
        assert_same((distances[order], rows[order], offsets), expected, note)


@every_metric
@narrow_and_wide
@pytest.mark.parametrize("own_rows", [False, True])
def test_neighbours_beyond_max_distance_are_left_out(width, own_rows, metric):
    X, Q = datasets.split("uniform", 400, 50, width)
    Q = None if own_rows else Q
    distances, rows = reference.knn(X, Q, 6, metric)
    limit = distances[7, 2]
    expected = (
        np.where(distances <= limit, distances, np.inf),
        np.where(distances <= limit, rows, -1),
    )
    for index, note in indexes(X, metric):
        assert_same(index.query(Q, k=6, max_distance=limit), expected, note)
