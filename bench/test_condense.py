"""The condensers, end to end, against baselines built on the fastest peer."""

from functools import partial

import baselines
import numpy as np
import peers
import pytest

import fastproto as fp

ROWS = dict.fromkeys(["letter", "shuttle", "cities", "checkerboard"])
ROWS |= {"packages": 20_000, "fashion": 20_000}


def checked(X, y, method):
    selection = fp.condense(X, y, method=method)
    np.testing.assert_array_equal(fp.verify(X, y, selection), selection.conflicts)
    return selection


def race_baseline(race, config, X, y, method, target):
    installed = peers.installed(config, X.shape[1])
    standing = ~np.isin(checked(X, y, method).fate, ["duplicate", "conflict"])
    rows, labels = X[standing], np.unique(y[standing], return_inverse=True)[1]
    fastest = baselines.fastest_peers(installed, method, rows, labels)
    baseline = getattr(baselines, method)
    race(
        partial(fp.condense, X, y, method=method),
        {f"{name} baseline": partial(baseline, installed[name], rows, labels) for name in fastest},
        check=lambda ours, theirs: len(theirs) == pytest.approx(len(ours), rel=0.2, abs=10),
        target=target,
    )


@pytest.mark.parametrize("name", ROWS)
def test_stolp(race, dataset, pytestconfig, name):
    race_baseline(race, pytestconfig, *dataset(name, ROWS[name]), "stolp", target=5)


@pytest.mark.parametrize("name", ROWS)
def test_fcnn(race, dataset, pytestconfig, name):
    race_baseline(race, pytestconfig, *dataset(name, ROWS[name]), "fcnn", target=2)


@pytest.mark.parametrize("name", ROWS)
def test_hart(race, dataset, name):
    X, y = dataset(name, ROWS[name])
    checked(X, y, "hart")
    race(
        partial(fp.condense, X, y, method="hart"),
        {"our fcnn": partial(fp.condense, X, y, method="fcnn")},
        target=0.5,
    )


def test_all_of_fashion(benchmark, dataset, figure):
    X, y = dataset("fashion")
    selection = benchmark.pedantic(fp.condense, (X, y))
    np.testing.assert_array_equal(fp.verify(X, y, selection), selection.conflicts)
    figure(
        benchmark.stats.stats.min, "stolp", unit="s", detail=f"{len(selection)} of {len(X)} rows"
    )
