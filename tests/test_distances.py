import datasets
import numpy as np
import pytest
import reference
from checks import DTYPES, assert_same
from numpy.testing import assert_allclose, assert_array_equal

import fastproto as fp


@pytest.mark.parametrize("metric", reference.METRICS)
@pytest.mark.parametrize("kind", datasets.KINDS)
def test_equals_the_definition(kind, metric):
    for width in (1, 2, 7, 16, 33, 131):
        X, Y = datasets.split(kind, 37, 21, width)
        found = fp.pairwise_distances(X, Y, metric=metric)
        assert_same([found], [reference.pairwise_distances(X, Y, metric)])


@pytest.mark.parametrize("rows", [(1, 1), (1, 700), (700, 1), (5, 9), (257, 129), (600, 1100)])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_tile_edges_and_threads(rows, n_jobs):
    X, Y = datasets.split("uniform", *rows, 19)
    found = fp.pairwise_distances(X, Y, metric="sqeuclidean", n_jobs=n_jobs)
    assert_array_equal(found, reference.keys(X, Y))


@pytest.mark.parametrize("metric", reference.METRICS)
def test_one_set_against_itself(metric):
    X = datasets.make("clustered", 300, 5)
    found = fp.pairwise_distances(X, metric=metric)
    assert_array_equal(found, reference.pairwise_distances(X, None, metric))


@pytest.mark.parametrize("dtype", DTYPES)
def test_any_type_is_measured_in_float64(dtype):
    X, Y = datasets.split("uniform", 30, 20, 23)
    X = datasets.as_dtype(X, dtype)
    for metric in reference.METRICS:
        for pair in ((X, Y), (Y, X), (X, X)):
            found = fp.pairwise_distances(*pair, metric=metric)
            assert_array_equal(found, reference.pairwise_distances(*pair, metric))


def test_every_finite_float16_is_read_exactly():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    X = values[np.isfinite(values), None]
    found = fp.pairwise_distances(X, [[1.0]], metric="manhattan")
    assert_array_equal(found, np.abs(X.astype(np.float64) - 1))


def test_agrees_with_scipy():
    cdist = pytest.importorskip("scipy.spatial.distance").cdist
    X, Y = datasets.split("clustered", 60, 40, 50)
    cosine = fp.pairwise_distances(X, Y, metric="cosine")
    assert_allclose(cosine, cdist(X, Y, "cosine"), rtol=0, atol=1e-14)
    if cdist(X, Y, "sqeuclidean").tolist() != reference.keys(X, Y).tolist():
        pytest.skip("this SciPy build fuses multiplies and adds")
    for metric in ("euclidean", "sqeuclidean", "manhattan", "chebyshev"):
        theirs = cdist(X, Y, "cityblock" if metric == "manhattan" else metric)
        assert_array_equal(fp.pairwise_distances(X, Y, metric=metric), theirs)
