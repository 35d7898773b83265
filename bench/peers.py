"""The other search libraries, and the jobs that each suits.

`peer.build(X, metric, threads)` gives one of `searchers`. Each library runs with its defaults, on
all the threads allowed.
"""

import importlib
import importlib.util
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from unittest import mock

import numpy as np
import searchers
from joblib import cpu_count
from threadpoolctl import threadpool_info

CORES = cpu_count()
ALL_METRICS = ("euclidean", "cosine", "manhattan", "chebyshev")


def is_numpys(blas):
    return blas["internal_api"] == "openblas" and "numpy" in blas["filepath"]


def blas_variables():
    """The environment in which a peer gets the BLAS kernels that NumPy chose for this CPU.

    faiss bundles an OpenBLAS too old to know recent CPUs, and its fallback is several times slower.
    """
    cores = [blas["architecture"] for blas in threadpool_info() if is_numpys(blas)]
    return {"OPENBLAS_CORETYPE": cores[0]} if cores else {}


@cache
def load(module):
    with mock.patch.dict(os.environ, blas_variables()):
        return importlib.import_module(module)


@dataclass(frozen=True)
class Peer:
    module: str
    adapter: Callable
    columns: range
    metrics: tuple = ALL_METRICS
    has_radius: bool = True

    def build(self, X, metric="euclidean", threads=CORES):
        return searchers.build(self.adapter, load(self.module), X, metric, threads)


NARROW, WIDE = range(1, 21), range(12, 2**31)
# Within each family, those that usually win come first.
PEERS = {
    "quitefastmst": Peer(
        "quitefastmst", searchers.quitefastmst, NARROW, ALL_METRICS[:2], has_radius=False
    ),
    "sklearnex": Peer("sklearnex.neighbors", searchers.scikit_learn, WIDE),
    "faiss": Peer("faiss", searchers.faiss, WIDE),
    "pykdtree": Peer(
        "pykdtree.kdtree", searchers.pykdtree, NARROW, ALL_METRICS[:2], has_radius=False
    ),
    "napf": Peer("napf", searchers.napf, NARROW, ALL_METRICS[:3]),
    "cKDTree": Peer("scipy.spatial", searchers.ckdtree, NARROW),
    "scikit-learn": Peer("sklearn.neighbors", searchers.scikit_learn, WIDE),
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
