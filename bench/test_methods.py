"""Editors against imbalanced-learn, the dearer condensers against STOLP, and the reject rules."""

import tracemalloc
from functools import partial

import datasets
import numpy as np
import pytest
import racing

import fastproto as fp

SETS = ["letter", "shuttle", "cities", "checkerboard", "packages", "fashion"]
WIDE_ROWS = {"packages": 20_000, "fashion": 20_000}


@pytest.fixture(params=SETS)
def numbered(request, dataset):
    """(X, y), with labels as integers, which suits imbalanced-learn best."""
    X, y = dataset(request.param, WIDE_ROWS.get(request.param))
    return X, np.unique(y, return_inverse=True)[1]


def sampler(name, X, y):
    """A call that gives the rows that one of imbalanced-learn's samplers keeps, on all cores."""
    kind = getattr(pytest.importorskip("imblearn.under_sampling"), name)

    def run():
        peer = kind(sampling_strategy="all", n_jobs=-1)
        peer.fit_resample(X, y)
        return peer.sample_indices_

    return {name: run}


def test_wilson(race, numbered):
    # Its default, and quickest, rule wants a unanimous vote, so we keep what it keeps. It breaks
    # ties in distance differently.
    def check(ours, theirs):
        return bool(np.isin(theirs, ours.indices).mean() > 0.99)

    peer = sampler("EditedNearestNeighbours", *numbered)
    race(partial(fp.edit, *numbered), peer, check=check, target=8)


def test_tomek(race, numbered):
    # It also misses the links between equal rows, which packages has.
    def check(ours, theirs):
        return len(np.setxor1d(ours.indices, theirs)) < 0.03 * len(ours)

    peer = sampler("TomekLinks", *numbered)
    race(partial(fp.edit, *numbered, method="tomek"), peer, check=check, target=8)


def test_time_over_stolp(figure, numbered, pytestconfig):
    rounds = pytestconfig.option.rounds
    stolp = racing.best_time(partial(fp.condense, *numbered), rounds)
    for label, options in [("pairwise", {"method": "stolp_pairwise"}), ("prune", {"prune": True})]:
        call = partial(fp.condense, *numbered, **options)
        selection = call()
        assert np.array_equal(fp.verify(*numbered, selection), selection.conflicts)
        seconds = racing.best_time(call, rounds)
        detail = f"{racing.duration(seconds)}; stolp {racing.duration(stolp)}"
        figure(seconds / stolp, label, at_most=3, detail=detail)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_wilson_memory(figure, scaled, dtype):
    X, y = datasets.checkerboard(scaled(10_000_000))
    X = X.astype(dtype)
    tracemalloc.start()
    try:
        assert len(fp.edit(X, y)) > 0.8 * len(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    figure(peak / len(X), "bytes a row", unit="B", at_most=3 * X[0].nbytes + 100)


@pytest.mark.parametrize("name", ["letter", "satimage"])
def test_reject_rates(figure, dataset, name):
    """Hold each class out of training in turn, with a fifth of the other classes' rows."""
    X, y = dataset(name)
    testing = np.random.default_rng(0).permutation(len(X)) < len(X) // 5
    rates = {0.95: [], "diameter": []}
    for label in np.unique(y):
        train, known = (y != label) & ~testing, (y != label) & testing
        selection = fp.condense(X[train], y[train])
        for reject, found in rates.items():
            unknown = fp.Model(X[train], y[train], selection, reject=reject).is_unknown(X)
            found.append([unknown[y == label].mean(), unknown[known].mean()])
    for reject, found in rates.items():
        held_out, known = 100 * np.mean(found, axis=0)
        least, most = (30, 7) if reject == 0.95 else (None, None)
        figure(held_out, f"reject={reject}, held-out class", unit="%", at_least=least)
        figure(known, f"reject={reject}, known classes", unit="%", at_most=most)
