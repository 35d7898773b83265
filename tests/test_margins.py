"""Attacks on everything that may only screen: the byte codes' margin and the pruning rules.

Each shape puts many rows within a few roundings of a bound, and is then moved to extreme scales
and offsets. A margin that is too thin loses a neighbour, or orders a tie wrongly.
"""

import datasets
import numpy as np
import pytest
import reference
from checks import assert_knn, assert_radius, every_metric
from numpy.testing import assert_array_equal

import fastproto as fp

ROWS = 140
SCALES = [1e-310, 1e-162, 1e-155, 1e-45, 1e-38, 1e-20, 0.1, 1, 1e19, 3e38, 1e100, 1e149]
OFFSETS = [0, 0, 1, 1e4, 1e8, 1e12, 1e15]  # in units of the shape's own size


def shell(rng, width, metric):
    """All as far from the origin as each other, but for rounding."""
    X = rng.standard_normal((ROWS, width))
    order = {"manhattan": 1, "chebyshev": np.inf}.get(metric, 2)
    return X / np.linalg.norm(X, order, axis=1, keepdims=True)


def shuffles(rng, width, metric):
    """One row's cells in other orders, so that only the order of summing parts their lengths."""
    return rng.permuted(np.tile(rng.random(width), (ROWS, 1)), axis=1)


def line(rng, width, metric):
    """Evenly spaced along a line, where the triangle inequality is an equality."""
    return (rng.permutation(ROWS)[:, None] / ROWS - 0.5) * rng.uniform(-1, 1, width)


def half_steps(rng, width, metric):
    """Cells midway between two byte codes, so that every rounding error is the largest."""
    X = (rng.integers(-3, 3, (ROWS // 2, 1)) + 0.5 + rng.normal(0, 1e-9, (ROWS // 2, width))) / 127
    X[:, 0] = 1
    return np.vstack([X, -X])


def specks(rng, width, metric):
    """Clusters far finer than a byte's step, and some finer than float32's."""
    centres = rng.uniform(-1, 1, (5, width))
    spread = 10.0 ** -rng.integers(3, 17, (ROWS, 1))
    return centres[rng.integers(5, size=ROWS)] + spread * rng.integers(-2, 3, (ROWS, width))


def corners(rng, width, metric):
    """Every byte at its limit, where products saturate."""
    return rng.choice([-1.0, 1.0], (ROWS, 1)) * np.where(rng.random((ROWS, width)) < 0.1, -1, 1)


def spikes(rng, width, metric):
    """Sparse rows of very different sizes."""
    sizes = 10.0 ** -rng.integers(0, 30, (ROWS, 1))
    return np.eye(width)[rng.integers(width, size=ROWS)] * sizes


SHAPES = [shell, shuffles, line, half_steps, specks, corners, spikes]


def attack(shape, metric, seed):
    """(X, Q): the shape, and queries at its centre, on it, between its rows and far outside."""
    rng = np.random.default_rng([SHAPES.index(shape), reference.METRICS.index(metric), seed])
    width = rng.choice([1, 2, 3, 7] if seed % 3 == 0 else [12, 13, 18, 33, 70])
    X = shape(rng, width, metric)
    far = X[:3] * 10.0 ** rng.integers(1, 18, (3, 1))
    both = np.vstack([X, np.zeros(width), X[:3], (X[3:7] + X[7:11]) / 2, -X[:2], far])
    both = both + rng.choice(OFFSETS) * rng.choice([-1, 1], width)
    with np.errstate(over="ignore"):
        both = (both * SCALES[(seed + rng.integers(2) * 6) % len(SCALES)]).clip(-1e150, 1e150)
    if metric == "cosine":
        both[np.abs(both).max(axis=1) < 1e-160] = 1
    return both[:ROWS], both[ROWS:]


every_shape = pytest.mark.parametrize("shape", SHAPES)


@every_metric
@every_shape
@pytest.mark.parametrize("seed", range(12))
def test_no_neighbour_is_lost(seed, shape, metric):
    X, Q = attack(shape, metric, seed)
    leaf_sizes = (None, [1, 5, 16, 64][seed % 4])
    assert_knn(X, Q, [1, 2, 17], metric, leaf_sizes)
    assert_knn(X, Q, [3], metric, leaf_sizes, farthest=True)
    assert_radius(X, Q, reference.knn(X, Q, 6, metric)[0][:, -1], metric, leaf_sizes)


@every_metric
@every_shape
@pytest.mark.parametrize("seed", range(3))
def test_no_misclassified_row_is_missed(seed, shape, metric):
    X, _ = attack(shape, metric, 4 * seed + 3)
    y = np.random.default_rng(seed).integers(3, size=ROWS)
    for method in ("stolp", "hart", "fcnn"):
        selection = fp.condense(X, y, method=method, metric=metric)
        assert_array_equal(selection.indices, reference.condense(X, y, method, metric=metric))
    wrong = reference.misclassified(X, y, range(0, ROWS, 2), metric)
    assert_array_equal(fp.verify(X, y, range(0, ROWS, 2), metric=metric), wrong)


@every_metric
@pytest.mark.parametrize("width", [2, 20])
@pytest.mark.parametrize(("rows", "queries"), [("tiny", "huge"), ("huge", "tiny")])
def test_queries_on_another_scale(rows, queries, width, metric):
    X, Q = datasets.make(rows, 100, width), datasets.make(queries, 5, width)
    assert_knn(X, Q, [1, 4], metric, leaf_sizes=(None, 8))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_byte_sums_do_not_overflow_on_very_wide_rows(metric):
    rng = np.random.default_rng(0)
    signs = rng.choice([-1, 1], (14, 1)) * np.where(rng.random((14, 140_001)) < 0.01, -1, 1)
    X, Q = np.split(signs.astype(np.float32), [12])
    distances = fp.pairwise_distances(Q, X, metric=metric)
    found = fp.Index(X, algorithm="brute", metric=metric).query(Q, k=2)[1]
    assert_array_equal(found, distances.argsort(kind="stable")[:, :2])
