"""What must hold for every method, whatever the data."""

import datasets
import numpy as np
import pytest
import reference

import fastproto as fp
from fastproto._condensing import METHODS

KINDS = ["clustered", "duplicates", "lattice", "exponential"]
condensers = pytest.mark.parametrize("method", METHODS)
pruned_or_not = pytest.mark.parametrize("prune", [False, True])


def renamings(y):
    return [9 - y, np.array(["zebra", "Ant", "", "moth"])[y], (y * -0.5).tolist()]


@condensers
@pruned_or_not
@pytest.mark.parametrize("metric", reference.METRICS)
def test_only_conflicts_are_misclassified(method, prune, metric):
    for kind, width in zip(KINDS, [30, 2, 4, 3], strict=True):
        X, y = datasets.labelled(kind, 250, width, 4)
        selection = fp.condense(X, y, method=method, prune=prune, metric=metric)
        conflicts = reference.duplicates(X, y, metric).conflicts.tolist()
        assert reference.misclassified(X, y, selection.indices, metric).tolist() == conflicts
        assert fp.verify(X, y, selection).tolist() == selection.conflicts.tolist() == conflicts
        assert np.array_equal(fp.Model(X, y, selection).predict(X), y[selection.standing])


@condensers
@pruned_or_not
@pytest.mark.parametrize("kind", KINDS)
def test_renaming_repeating_and_threads_change_no_condenser(method, prune, kind):
    X, y = datasets.labelled(kind, 250, 4, 4)
    wanted = fp.condense(X, y, method=method, prune=prune, n_jobs=1).indices.tolist()
    for rows, labels in [(np.r_[X, X, X], np.r_[y, y, y]), *((X, new) for new in renamings(y))]:
        found = fp.condense(rows, labels, method=method, prune=prune, n_jobs=3)
        assert found.indices.tolist() == wanted


@pytest.mark.parametrize("method", reference.EDITORS)
@pytest.mark.parametrize("kind", KINDS)
def test_renaming_changes_no_editor_and_no_class_is_emptied(method, kind):
    X, y = datasets.labelled(kind, 250, 4, 4, noise=0.6)
    wanted = fp.edit(X, y, method=method).indices
    assert set(y[wanted]) == set(y)
    for labels in renamings(y):
        assert fp.edit(X, labels, method=method).indices.tolist() == wanted.tolist()


@condensers
def test_fate_gives_each_rows_reason(method):
    X, y = datasets.labelled("lattice", 300, 4, noise=0.1)
    selection = fp.condense(X, y, method=method, edit="tomek", prune=True)
    left = reference.edit(X, y, "tomek").indices
    groups = reference.duplicates(X[left], y[left])
    wanted = np.full(len(X), "noise", "U9")
    wanted[left] = "duplicate"
    wanted[left[groups.conflicts]] = "conflict"
    wanted[left[groups.rows]] = "redundant"
    wanted[selection.indices] = "kept"
    assert selection.fate.tolist() == wanted.tolist()
    assert len(set(wanted)) == 5
    assert not np.isin(fp.verify(X, y, selection), left[groups.rows]).any()
