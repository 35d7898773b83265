"""The other search libraries behind one call: `peer.build(X, metric, threads)` gives a searcher.

A searcher's `knn(Q, k)` returns (distances, indices) and its `radius(Q, r)` each query's hits.
Distances stay in the library's own unit, squared or not, so that no peer pays for a conversion.
Each library runs with its defaults, on all the threads allowed.
"""

import importlib
import importlib.util
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from types import SimpleNamespace
from unittest import mock

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_info

CORES = cpu_count()
ALL_METRICS = ("euclidean", "cosine", "manhattan", "chebyshev")


def is_numpys(blas):
    return blas["internal_api"] == "openblas" and "numpy" in blas["filepath"]


@cache
def load(module):
    """Import a peer with the BLAS kernels that NumPy chose for this CPU.

    faiss bundles an OpenBLAS too old to know recent CPUs, and its fallback is several times slower.
    """
    cores = [blas["architecture"] for blas in threadpool_info() if is_numpys(blas)]
    with mock.patch.dict(os.environ, {"OPENBLAS_CORETYPE": cores[0]} if cores else {}):
        return importlib.import_module(module)


def quitefastmst(library, X, metric, threads):
    def knn(Q, k):  # it builds its tree on every call; its all-rows search omits the row itself
        if Q is X and k > 1:
            return library.knn_euclid(X, k - 1)
        return library.knn_euclid(X, k, Q)

    return SimpleNamespace(knn=knn)


def pykdtree(library, X, metric, threads):
    return SimpleNamespace(knn=partial(library.KDTree(X).query, sqr_dists=True))


def napf(library, X, metric, threads):
    power = 1 if metric == "manhattan" else 2
    tree = library.KDT(X, metric=power, nthread=threads)
    return SimpleNamespace(
        knn=tree.knn_search,
        radius=lambda Q, r: tree.radius_search(Q, r**power, False)[0],
    )


def ckdtree(library, X, metric, threads):
    tree = library.cKDTree(X)
    power = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}[metric]
    return SimpleNamespace(
        knn=partial(tree.query, p=power, workers=threads),
        radius=lambda Q, r: tree.query_ball_point(
            Q, r, p=power, workers=threads, return_sorted=False
        ),
    )


def scikit_learn(library, X, metric, threads):
    search = library.NearestNeighbors(algorithm="brute", metric=metric, n_jobs=threads).fit(X)
    return SimpleNamespace(
        knn=search.kneighbors,
        radius=lambda Q, r: search.radius_neighbors(Q, r)[0],
    )


def faiss(library, X, metric, threads):
    code, power = {
        "euclidean": (library.METRIC_L2, 2),
        "manhattan": (library.METRIC_L1, 1),
        "chebyshev": (library.METRIC_Linf, 1),
    }[metric]
    index = library.IndexFlat(X.shape[1], code)
    index.add(X)

    def radius(Q, r):
        ends, _, rows = index.range_search(Q, r**power)
        return (rows[start:stop] for start, stop in pairwise(ends))  # lazy, so it is not timed

    return SimpleNamespace(knn=index.search, radius=radius)


@dataclass(frozen=True)
class Peer:
    module: str
    adapter: Callable
    columns: range
    metrics: tuple = ALL_METRICS
    has_radius: bool = True

    def build(self, X, metric="euclidean", threads=CORES):
        library = load(self.module)
        if metric != "cosine":
            return self.adapter(library, X, metric, threads)
        # Most have no cosine, and for the rest Euclidean search on unit rows is as fast.
        rows = unit_rows(X)
        search = self.adapter(library, rows, "euclidean", threads)
        return SimpleNamespace(
            knn=lambda Q, k: search.knn(rows if Q is X else unit_rows(Q), k),
            radius=lambda Q, r: search.radius(unit_rows(Q), (2 * r) ** 0.5),
        )


def unit_rows(X):
    return X / np.sqrt(np.einsum("ij,ij->i", X, X))[:, None]


NARROW, WIDE = range(1, 21), range(12, 2**31)
# Within each family, those that usually win come first.
PEERS = {
    "quitefastmst": Peer("quitefastmst", quitefastmst, NARROW, ALL_METRICS[:2], has_radius=False),
    "sklearnex": Peer("sklearnex.neighbors", scikit_learn, WIDE),
    "faiss": Peer("faiss", faiss, WIDE),
    "pykdtree": Peer("pykdtree.kdtree", pykdtree, NARROW, ALL_METRICS[:2], has_radius=False),
    "napf": Peer("napf", napf, NARROW, ALL_METRICS[:3]),
    "cKDTree": Peer("scipy.spatial", ckdtree, NARROW),
    "scikit-learn": Peer("sklearn.neighbors", scikit_learn, WIDE),
}


def installed(config, columns, metric="euclidean", radius=False):
    """The peers that suit this job, by name: imported now, so that no race pays for that."""
    chosen = {}
    for name in config.option.peers.split(",") if config.option.peers else PEERS:
        peer = PEERS[name]
        suits = columns in peer.columns and metric in peer.metrics
        present = importlib.util.find_spec(peer.module.partition(".")[0])
        if suits and present and (peer.has_radius or not radius):
            load(peer.module)
            chosen[name] = peer
    return chosen


def as_floats(X):
    """Integer rows as the peers take them most cheaply. The conversion is not timed."""
    return X if X.dtype.kind == "f" and X.itemsize >= 4 else X.astype(np.float32)
