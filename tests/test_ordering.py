"""Lists of every length come out by (distance, row), however close their distances are."""

import numpy as np
import pytest
import reference
from checks import assert_radius, assert_same

import fastproto as fp

VALUES = {
    "distinct": lambda rng: rng.random(300),
    "ties": lambda rng: rng.integers(5, size=300).astype(float),
    "last bits": lambda rng: rng.integers(1, 4, 300) * (1 + rng.integers(9, size=300) * 2.0**-52),
    "every scale": lambda rng: 10.0 ** rng.integers(-150, 150, 300),
}


@pytest.mark.parametrize("farthest", [False, True])
@pytest.mark.parametrize("kind", VALUES)
def test_every_length(kind, farthest):
    X, Q = VALUES[kind](np.random.default_rng(0))[:, None], np.zeros((1, 1))
    for count in range(1, len(X)):
        found = fp.Index(X[:count]).query(Q, count, farthest=farthest)
        assert_same(found, reference.knn(X[:count], Q, count, farthest=farthest), count)


@pytest.mark.parametrize("own_rows", [False, True])
def test_crowded_radius_searches_count_their_hits_first(own_rows):
    X = np.random.default_rng(0).integers(9, size=(400, 2)) / 10
    radii = np.linspace(0, 0.8, len(X))
    assert_radius(X, None if own_rows else X[::-1], radii)
    phases = set()
    fp.Index(X).query_radius(X, radii, progress=lambda phase, *_: phases.add(phase))
    assert "counting" in phases
