"""Check a search before it is timed: ours against the definition, and the peers' against ours."""

import numpy as np
import reference

SAMPLE = 4  # queries checked against the slow reference
PEER_SAMPLE = 200


def check_knn(X, Q, k, metric, answer):
    """Q=None is leave-one-out."""
    sample = np.linspace(0, len(answer[0]) - 1, SAMPLE).astype(int)
    distances, rows = reference.knn(X, (X if Q is None else Q)[sample], k + (Q is None), metric)
    for query, distance, row in zip(sample, distances, rows, strict=True):
        others = row != (query if Q is None else -1)
        np.testing.assert_array_equal(answer[1][query], row[others][:k])
        np.testing.assert_array_equal(answer[0][query], distance[others][:k])


def check_radius(X, Q, r, metric, answer):
    distances, rows, indptr = reference.radius(X, Q[:SAMPLE], r, metric)
    np.testing.assert_array_equal(answer.indptr[: len(indptr)], indptr)
    np.testing.assert_array_equal(answer.indices[: len(rows)], rows)
    np.testing.assert_array_equal(answer.distances[: len(rows)], distances)


def knn_agreement(X, Q, metric, ours, theirs):
    """The share of a peer's neighbours that are as near as ours, to rounding. None may be nearer.

    A peer that answers a leave-one-out search gives one more neighbour: the nearest is dropped.
    """
    queries, k = ours[0].shape
    found, same = theirs[1].reshape(queries, -1), []
    for query in range(0, queries, 1 + queries // PEER_SAMPLE):
        point = (X if Q is None else Q)[query]
        distances = np.sort(reference.pairwise_distances(point, X[found[query]], metric)[0])[-k:]
        assert (ours[0][query] <= distances).all(), f"a peer found a nearer row for query {query}"
        same.append(np.isclose(distances, ours[0][query], rtol=1e-3, atol=0))
    return np.mean(same)


def radius_agreement(ours, their_hits):
    return np.mean(np.diff(ours.indptr) == [len(hits) for hits in their_hits])
