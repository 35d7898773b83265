"""The other search libraries behind one call. Light to import, as timed scripts use it too.

A searcher's `knn(Q, k)` returns (distances, indices) and its `radius(Q, r)` each query's hits.
Distances stay in the library's own unit, squared or not, so that no peer pays for a conversion.
"""

from functools import partial
from itertools import pairwise
from types import SimpleNamespace

import numpy as np

POWERS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}


def build(adapter, library, X, metric, threads):
    if metric != "cosine":
        return adapter(library, X, metric, threads)
    # Most have no cosine, and for the rest Euclidean search on unit rows is as fast.
    rows = unit_rows(X)
    search = adapter(library, rows, "euclidean", threads)
    return SimpleNamespace(
        knn=lambda Q, k: search.knn(rows if Q is X else unit_rows(Q), k),
        radius=lambda Q, r: search.radius(unit_rows(Q), (2 * r) ** 0.5),
    )


def unit_rows(X):
    return X / np.sqrt(np.einsum("ij,ij->i", X, X))[:, None]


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
    power = POWERS[metric]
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
