"""What a user would write in place of `fastproto predict` or `edit`, for two classes 0 and 1."""

import sys
from importlib import import_module

import numpy as np
import searchers

job, folder, module, adapter, metric, k, threads = sys.argv[1:]
X, y, k = np.load(f"{folder}/peer_X.npy"), np.load(f"{folder}/y.npy"), int(k)
Q = X if job == "edit" else np.load(f"{folder}/peer_Q.npy")
search = searchers.build(
    getattr(searchers, adapter), import_module(module), X, metric, int(threads)
)
votes = y[search.knn(Q, k + (job == "edit"))[1].reshape(len(Q), -1)[:, -k:]]
winners = 2 * votes.sum(axis=1) + votes[:, 0] > k  # a tie goes to the nearest
np.save(f"{folder}/theirs.npy", np.flatnonzero(winners == y) if job == "edit" else winners)
