"""Assertions that several test files share."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import reference
from numpy.testing import assert_array_equal

import fastproto as fp

ALGORITHMS = ("auto", "ball_tree", "kd_tree", "brute")
DTYPES = ["float64", "float32", "float16", "longdouble", ">f8", ">i2", "bool"]
DTYPES += [f"{sign}int{bits}" for sign in ("u", "") for bits in (8, 16, 32, 64)]

every_metric = pytest.mark.parametrize("metric", reference.METRICS)
narrow_and_wide = pytest.mark.parametrize("width", [3, 37])


def assert_same(found, expected, note=""):
    for ours, theirs in zip(found, expected, strict=True):
        assert_array_equal(ours, theirs, err_msg=note, strict=True)


def indexes(X, metric="euclidean", leaf_sizes=(None,)):
    """Yield (an index, its description) for each algorithm and leaf size."""
    for algorithm in ALGORITHMS:
        for leaf_size in leaf_sizes:
            index = fp.Index(X, algorithm=algorithm, metric=metric, leaf_size=leaf_size)
            yield index, f"{index}, leaf_size={leaf_size}"


def assert_knn(X, Q, ks, metric="euclidean", leaf_sizes=(None,), farthest=False):
    distances, rows = reference.knn(X, Q, max(ks), metric, farthest)
    for index, note in indexes(X, metric, leaf_sizes):
        for k in ks:
            found = index.query(Q, k=k, farthest=farthest)
            assert_same(found, (distances[:, :k], rows[:, :k]), f"{note}, k={k}")


def assert_radius(X, Q, r, metric="euclidean", leaf_sizes=(None,)):
    expected = reference.radius(X, Q, r, metric)
    counts = expected[2][1:] - expected[2][:-1]
    for index, note in indexes(X, metric, leaf_sizes):
        assert_same(index.query_radius(Q, r), expected, note)
        assert_same([index.query_radius(Q, r, count_only=True)], [counts], note)


def run_python(*arguments, **variables):
    """Run a new interpreter on the same fastproto as this one, and return the finished process."""
    path = os.pathsep.join([str(Path(fp.__file__).parents[1]), str(Path(__file__).parent)])
    return subprocess.run(
        [sys.executable, "-P", *arguments],
        env=os.environ | {"PYTHONPATH": path} | variables,
        capture_output=True,
        text=True,
        timeout=900,
    )
