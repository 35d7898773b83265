"""`condense(method="compact")`: consistent, minimal, and smaller than the classic methods'."""

import datasets
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastproto as fp
from fastproto import _contest
from fastproto._tree import build_tree


def compact(X, y, **options):
    selection = fp.condense(X, y, method="compact", **options)
    assert len(set(selection.indices)) == len(selection)
    assert_array_equal(fp.verify(X, y, selection), selection.conflicts)
    return selection


@pytest.mark.parametrize("width", [1, 3, 40])
@pytest.mark.parametrize("kind", datasets.KINDS)
def test_it_is_consistent_and_never_larger_than_fcnn(kind, width):
    X, y = datasets.labelled(kind, 300, width)
    assert len(compact(X, y)) <= len(fp.condense(X, y, method="fcnn"))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "chebyshev"])
def test_it_beats_pruning_and_no_single_row_can_go(metric):
    X, y = datasets.labelled("clustered", 600, 5, noise=0.02)
    kept = compact(X, y, metric=metric).indices
    for method in ("stolp", "fcnn"):
        assert len(kept) < 0.9 * len(fp.condense(X, y, method=method, prune=True, metric=metric))
    assert all(len(fp.verify(X, y, kept[kept != row], metric=metric)) for row in kept)


def test_few_prototypes_among_many_rows():
    X, y = datasets.checkerboard(40_000)
    assert len(compact(X, y)) < 0.7 * len(fp.condense(X, y, method="fcnn"))


@pytest.mark.parametrize(("name", "share"), [("banana", 0.9), ("satimage", 0.7), ("letter", 0.62)])
def test_real_data(real_data, name, share):
    X, y = real_data(name)
    assert len(compact(X, y)) < share * len(fp.condense(X, y, method="fcnn"))


def test_it_finds_the_pair_that_mirrors_a_boundary():
    X = np.array([0, 1, 2, 3, 40, 45, 55, 60, 61, 62])[:, None]
    assert len(compact(X, X[:, 0] > 50)) == 2


@pytest.mark.parametrize("count", range(2, 9))
def test_tiny_inputs_where_every_row_is_needed(count):
    X = np.arange(count)[:, None]
    assert len(compact(X, X[:, 0] % 2)) == len(compact(X, X[:, 0])) == count


def test_one_standing_class():
    assert compact([[0], [0], [0], [1]], list("aaba")).lost_classes == ("b",)


def test_hundreds_of_classes():
    X, y = datasets.labelled("uniform", 3000, 2, classes=300, noise=0)
    assert len(compact(X, y)) < len(fp.condense(X, y, method="fcnn"))


@pytest.mark.parametrize("width", [5, 20])
def test_threads_trees_and_spelling_change_nothing(width, monkeypatch):
    X, y = datasets.labelled("lattice", 1000, width)
    kept = compact(X, y, n_jobs=1).indices
    for algorithm in ("kd_tree", "ball_tree", "brute"):

        def forced(rows, crew, algorithm=algorithm, **options):
            return build_tree(rows, algorithm, crew, **options)

        monkeypatch.setattr(_contest, "best_tree", forced)
        assert_array_equal(compact(X, np.array(list("zyx"))[y], n_jobs=3).indices, kept)


def test_starting_from_a_result_does_not_enlarge_it():
    X, y = datasets.labelled("uniform", 1000, 3)
    first = compact(X, y)
    assert len(compact(X, y, start=first)) <= len(first)


def test_a_tolerance_is_met_with_fewer_rows():
    X, y = datasets.labelled("uniform", 1000, 3)
    selection = fp.condense(X, y, method="compact", tolerance=0.05)
    assert 0 < len(fp.verify(X, y, selection)) <= 50
    assert len(selection) < len(fp.condense(X, y, method="fcnn", tolerance=0.05))


def test_after_editing_only_noise_is_misclassified():
    X, y = datasets.labelled("uniform", 1000, 3)
    selection = fp.condense(X, y, method="compact", edit="wilson")
    assert set(selection.fate[fp.verify(X, y, selection)]) == {"noise"}
