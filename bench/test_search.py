"""Searching and pairwise distances on the six main data sets."""

import json
import os
import subprocess
import sys
from functools import partial

import answers
import numpy as np
import peers
import pytest
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

import fastproto as fp

SETS = ["letter", "shuttle", "cities", "checkerboard", "packages", "fashion"]


def split(X):
    """A fifth of the rows as queries, at most 5,000 on wide data, and the rest to search."""
    queries = min(len(X) // 5, 5000 if X.shape[1] > 100 else len(X))
    is_query = np.random.default_rng(0).permutation(len(X)) < queries
    return X[~is_query], X[is_query]


def race_build_and_query(race, config, X):
    X, Q = split(X)
    rows, queries = peers.as_floats(X), peers.as_floats(Q)

    def ours():
        return fp.Index(X).query(Q, k=5)

    def theirs(peer):
        return peer.build(rows).knn(queries, 5)

    answers.check_knn(X, Q, 5, "euclidean", ours())
    race(
        ours,
        {name: partial(theirs, peer) for name, peer in peers.installed(config, X.shape[1]).items()},
        check=lambda *both: answers.knn_agreement(X, Q, "euclidean", *both) > 0.99,
        target=2,
    )


@pytest.mark.parametrize("name", SETS)
def test_build_and_query(race, dataset, pytestconfig, name):
    race_build_and_query(race, pytestconfig, dataset(name)[0])


@pytest.mark.parametrize("name", ["letter", "shuttle", "packages", "fashion"])
def test_stored_types(race, dataset, pytestconfig, name):
    """The same on uint8, int16 and float16 rows. The peers get float32, converted beforehand."""
    if pytestconfig.option.data is None:
        pytest.skip("only the real data has stored types")
    race_build_and_query(race, pytestconfig, dataset(name, stored=True)[0])


@pytest.mark.parametrize("name", ["letter", "packages", "fashion"])
def test_forced_avx2(figure, pytestconfig, tmp_path, name):
    """The same race in a new process, as every library picks its instructions on import."""
    if "avx2" not in fp.available_isas():
        pytest.skip("no AVX2 build runs here")
    option, results = pytestconfig.option, tmp_path / "results.json"
    limits = {"FASTPROTO_ISA": "avx2", "FAISS_SIMD_LEVEL": "AVX2", "OPENBLAS_CORETYPE": "Haswell"}
    command = [sys.executable, "-m", "pytest", f"{__file__}::test_build_and_query[{name}]"]
    command += ["--peers=scikit-learn,faiss", f"--benchmark-json={results}"]
    command += [f"--scale={option.scale}", f"--rounds={option.rounds}"]
    command += [f"--data={option.data}"] if option.data else []
    subprocess.run(command, env=os.environ | limits, check=True)
    result = json.loads(results.read_text())["benchmarks"][0]["extra_info"]
    figure(result["ratio"], at_least=1, detail=f"against {result['fastest']}", is_race=True)


@pytest.mark.parametrize("name", ["letter", "shuttle", "cities", "checkerboard"])
def test_one_row(race, dataset, name):
    """200 calls of one row each, on indexes that are already built."""
    X, Q = split(dataset(name)[0])
    index, tree, rows = fp.Index(X), cKDTree(X), list(Q[:200, None])
    race(
        lambda: [index.query(row, k=1)[0] for row in rows],
        {"cKDTree": lambda: [tree.query(row, k=1)[0] for row in rows]},
        check=lambda ours, theirs: np.allclose(np.ravel(ours), np.ravel(theirs)),
        target=2,
    )


@pytest.mark.parametrize("metric", peers.ALL_METRICS)
@pytest.mark.parametrize("name", SETS)
def test_pairwise(race, dataset, name, metric):
    X = dataset(name, 4000)[0]
    X, Y = X[::2].copy(), X[1::2].copy()
    same = partial(np.allclose, rtol=0, atol=1e-12) if metric == "cosine" else np.array_equal
    race(
        lambda: fp.pairwise_distances(X, Y, metric=metric),
        {"cdist": lambda: cdist(X, Y, "cityblock" if metric == "manhattan" else metric)},
        check=same,
        target=4 if X.shape[1] >= 16 else None,
    )


def test_distances_a_query(figure):
    """Fukunaga and Narendra report 61 among 1,000 Gaussian points in the plane."""
    X, Q = np.random.default_rng(0).standard_normal((2, 1000, 2))
    work = fp.Index(X, algorithm="ball_tree", leaf_size=8).work(Q, k=1)
    detail = f"rule one cut {work.rule_one} nodes, rule two {work.rule_two} points"
    figure(work.distances / work.queries, "leaves of 8", unit="", at_most=61, detail=detail)
