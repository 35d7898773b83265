"""Skipping a node in an earlier prototype's shadow changes no result."""

import datasets
import numpy as np
import pytest

import fastproto as fp
from fastproto._condensing import growth
from fastproto._condensing.stolp import riskiest_first


@pytest.mark.parametrize("kind", [*datasets.KINDS, "grid"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "chebyshev"])
def test_shadows_change_nothing(monkeypatch, kind, metric):
    for width in (1, 2, 5):
        X, y = datasets.labelled(kind.replace("grid", "uniform"), 3000, width, noise=0.01)
        if kind == "grid":  # many rows lie exactly on a bisector
            X = np.ceil(X * 3000 ** (1 / width))
        monkeypatch.undo()
        ours = fp.condense(X, y, method="fcnn", metric=metric).indices
        monkeypatch.setattr(growth, "SHADOW_WIDTH", 0)
        np.testing.assert_array_equal(ours, fp.condense(X, y, method="fcnn", metric=metric).indices)


def test_risks_that_differ_in_their_last_bits_are_ordered():
    rng = np.random.default_rng(0)
    risks = rng.choice([0, 0.5, 1, 3, np.inf], 5000) * (1 + rng.integers(9000, size=5000) * 2**-52)
    np.testing.assert_array_equal(riskiest_first(risks), np.argsort(-risks, kind="stable"))
