"""STOLP and FCNN as fast as the peers allow, since no library ships a fast version of either.

They take rows without duplicates and labels 0, 1, ..., and are not charged for preparing those.
The peers round and break ties in their own ways, so the subsets are near ours but not the same:
FCNN here lets a tie pass, and so keeps fewer rows on data with many.
"""

from functools import partial

import numpy as np
from racing import best_time


def nearest(peer, X, Q, k=1):
    """The distance and row of each query's k-th neighbour."""
    distances, rows = peer.build(X).knn(Q, k)
    return distances.reshape(len(Q), -1)[:, -1], rows.reshape(len(Q), -1)[:, -1]


def class_risk(peer, X, members):
    own = X[members]
    if len(own) == 1:
        return np.inf
    return nearest(peer, own, own, 2)[0] / nearest(peer, X[~members], own)[0]


def stolp(peer, X, y):
    W = np.empty(len(X))
    with np.errstate(all="ignore"):
        for label in range(y.max() + 1):
            W[y == label] = class_risk(peer, X, y == label)
    order = np.argsort(-W, kind="stable")  # so the next prototype is the first wrong row
    X, y = X[order], y[order]
    # One product gives |p|^2 - 2 x.p, which ranks the prototypes p for a row x as distance does.
    layout = "F" if X.shape[1] < 64 else "C"
    augmented = np.ones((len(X), X.shape[1] + 1), X.dtype, order=layout)
    augmented[:, :-1] = X
    best, scores = np.full((2, len(X)), np.inf, X.dtype)
    wrong, prototypes = np.ones(len(X), dtype=bool), []

    def add(row):
        prototypes.append(row)
        np.dot(augmented, np.append(-2 * X[row], X[row] @ X[row]), out=scores)
        near = np.flatnonzero(scores <= best)
        wrong[near] = (y[near] != y[row]) | (wrong[near] & (scores[near] == best[near]))
        best[near] = scores[near]
        best[row], wrong[row] = -np.inf, False

    for row in np.unique(y, return_index=True)[1]:
        add(row)
    while wrong[row := wrong.argmax()]:
        add(row)
    return order[prototypes]


def fcnn(peer, X, y):
    classes = np.split(np.argsort(y, kind="stable"), np.cumsum(np.bincount(y))[:-1])
    new = np.array([rows[nearest_to_mean(X[rows])] for rows in classes])
    best, owner, rounds = np.full(len(X), np.inf), np.zeros(len(X), dtype=np.intp), []
    while len(new):
        rounds.append(new)
        distances, found = nearest(peer, X[new], X)
        nearer = np.flatnonzero(distances < best)
        best[nearer], owner[nearer] = distances[nearer], new[found[nearer]]
        best[new], owner[new] = -np.inf, new
        wrong = np.flatnonzero(y[owner] != y)
        owners, distances, closest = owner[wrong], best[wrong], np.full(len(X), np.inf)
        np.minimum.at(closest, owners, distances)
        ties = wrong[distances == closest[owners]]
        new = np.sort(ties[np.unique(owner[ties], return_index=True)[1]])
    return np.concatenate(rounds)


def nearest_to_mean(X):
    offsets = X - X.mean(axis=0)
    return np.einsum("ij,ij->i", offsets, offsets).argmin()


def fastest_peers(peers, method, X, y):
    """The name of the peer that is quickest at a part of the method, and any close runner-up."""
    sample = np.random.default_rng(0).permutation(len(X))

    def trial(peer):
        if method == "fcnn":
            return [nearest(peer, X[sample[:count]], X[:100_000]) for count in (20, 400)]
        part = np.sort(sample[: 4000 if X.shape[1] > 100 else 100_000])
        return class_risk(peer, X[part], y[part] == np.bincount(y[part]).argmax())

    seconds = {name: best_time(partial(trial, peer), rounds=2) for name, peer in peers.items()}
    ranked = sorted(seconds, key=seconds.get)
    return [name for name in ranked[:2] if seconds[name] < 1.5 * seconds[ranked[0]]]
