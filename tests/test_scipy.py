"""`fastproto.scipy.KDTree` follows SciPy's conventions, and names what it lacks."""

import pickle

import datasets
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import spatial

import fastproto as fp
from fastproto._pairs import pairs_within
from fastproto.scipy import KDTree

X, Q = datasets.split("uniform", 200, 24, 3)
SHAPES = {"one": Q[0], "rows": Q, "grid": Q.reshape(2, 12, 3), "none": Q[:0]}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("k", [1, 4, [1], [5, 2], 203, 1.0, 2.0, [3.0, 1.0], True])
@pytest.mark.parametrize("options", [{}, {"p": 1}, {"p": np.inf, "distance_upper_bound": 0.1}])
def test_query(shape, k, options):
    distances, indices = KDTree(X).query(SHAPES[shape], k, **options)
    expected = spatial.KDTree(X).query(SHAPES[shape], k, **options)
    assert_allclose(distances, expected[0], rtol=1e-14, strict=True)
    assert_array_equal(indices, expected[1], strict=True)
    assert np.isscalar(distances) == np.isscalar(expected[0])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_query_ball_point(shape, p):
    x = SHAPES[shape]
    mine, theirs = KDTree(X), spatial.KDTree(X)
    for r in 0.2, x[..., 0] / 2, np.inf:
        hits = mine.query_ball_point(x, r, p)
        expected = theirs.query_ball_point(x, r, p, return_sorted=True)
        assert type(hits) is type(expected)
        assert hits == expected if shape == "one" else hits.tolist() == expected.tolist()
        lengths = (tree.query_ball_point(x, r, p, return_length=True) for tree in (mine, theirs))
        assert_array_equal(*lengths, strict=True)


def test_searches_between_trees():
    mine, theirs = KDTree(X), spatial.KDTree(X)
    assert mine.query_pairs(0.15) == theirs.query_pairs(0.15)
    assert mine.query_ball_tree(KDTree(Q), 0.2) == theirs.query_ball_tree(spatial.KDTree(Q), 0.2)


@pytest.mark.parametrize("kind", datasets.KINDS)
@pytest.mark.parametrize("width", [2, 30])
@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree", "brute"])
def test_each_pair_is_found_once(kind, width, algorithm):
    points = datasets.make(kind, 400, width)
    for metric in ("euclidean", "manhattan", "chebyshev"):
        distances = fp.pairwise_distances(points, metric=metric)
        index = fp.Index(points, algorithm=algorithm, metric=metric, leaf_size=50)
        for r in (0, np.sort(distances[0])[20], np.inf):
            found = pairs_within(index, r)
            expected = np.argwhere(np.triu(distances <= r, 1))
            assert_array_equal(found[np.lexsort(found.T[::-1])], expected, strict=True)


def test_pairs_as_an_array_and_as_a_set():
    for r in (0, 0.05, 0.5):
        expected = spatial.KDTree(X).query_pairs(r)
        assert KDTree(X).query_pairs(r) == expected
        found = KDTree(X).query_pairs(r, output_type="ndarray")
        assert sorted(map(tuple, found.tolist())) == sorted(expected)


def test_the_upper_bound_is_exclusive_and_the_radius_inclusive():
    tree = KDTree([[0], [3]])
    assert tree.query([1], 2, distance_upper_bound=2)[1].tolist() == [0, 2]
    assert tree.query_ball_point([1], 2) == [0, 1]


def test_no_points():
    tree = KDTree(np.empty((0, 3)))
    assert tree.query(Q[0]) == (np.inf, 0)
    assert tree.query_ball_point(Q[:2], 1).tolist() == [[], []]


def test_changing_the_data_later_changes_nothing():
    points = X.copy()
    tree = KDTree(points)
    points[:] = 0
    for each in tree, pickle.loads(pickle.dumps(tree)):
        assert_array_equal(each.query(Q, p=1)[1], spatial.KDTree(X).query(Q, p=1)[1])


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("boxsize", lambda: KDTree(X, boxsize=1)),
        ("p=3", lambda: KDTree(X).query(Q, p=3)),
        ("p=3", lambda: KDTree(X).query_ball_point(Q, 1, p=3)),
        ("count_neighbors", lambda: KDTree(X).count_neighbors(KDTree(Q), 1)),
        ("sparse_distance_matrix", lambda: KDTree(X).sparse_distance_matrix(KDTree(Q), 1)),
    ],
)
def test_what_it_lacks_is_refused_by_name(name, call):
    with pytest.raises(NotImplementedError, match=name):
        call()


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("shape", lambda: KDTree(X[0])),
        ("length 3", lambda: KDTree(X).query(Q[:, :2])),
        ("counts from 1", lambda: KDTree(X).query(Q, [0, 1])),
        ("an integer", lambda: KDTree(X).query(Q, 2.5)),
        ("an integer", lambda: KDTree(X).query(Q, np.inf)),
        ("0 or more", lambda: KDTree(X).query_pairs(-1)),
        ("NaN at row 0", lambda: KDTree(X).query(Q * np.nan)),
    ],
)
def test_bad_input(message, call):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_bare_number_is_a_point_on_a_line():
    tree = KDTree([[0], [3], [10]])
    assert tree.query(4) == (1, 1)
    assert tree.query_ball_point(4, 4) == [0, 1]
