import datasets
import numpy as np
import pytest
import reference

import fastproto as fp


def assert_pruned(X, y, metric="euclidean", **options):
    """Pruning spoils no row, keeps the order, and leaves no prototype that could go."""
    whole = fp.condense(X, y, metric=metric, **options)
    pruned = fp.condense(X, y, metric=metric, prune=True, **options)
    rows = np.flatnonzero(np.isin(whole.fate, ["kept", "redundant"]))
    points = reference.points(X, metric)
    keys, own = reference.keys(points[rows], points, metric), y[rows, None] == y

    def wrong(prototypes):
        key, ally = keys[:, prototypes], own[:, prototypes]
        nearest_own = key.min(axis=1, where=ally, initial=np.inf)
        return ~(nearest_own < key.min(axis=1, where=~ally, initial=np.inf))

    kept, left_wrong = pruned.indices, wrong(pruned.indices)
    assert kept.tolist() == whole.indices[np.isin(whole.indices, kept)].tolist()
    assert not (left_wrong & ~wrong(whole.indices)).any()
    assert all((wrong(kept[kept != row]) & ~left_wrong).any() for row in kept)
    assert set(pruned.fate[np.setdiff1d(whole.indices, kept)]) <= {"redundant"}
    return len(whole) - len(pruned)


@pytest.mark.parametrize("kind", datasets.KINDS)
@pytest.mark.parametrize("width", [2, 7, 40])
def test_no_prototype_can_go(kind, width):
    X, y = datasets.labelled(kind, 200, width, noise=0.05)
    assert_pruned(X, y, method="hart")
    assert_pruned(X, y, start=np.arange(200))


@pytest.mark.parametrize("metric", reference.METRICS)
@pytest.mark.parametrize("width", [3, 6, 20])
def test_ties_longer_than_a_rows_list(metric, width):
    X, y = datasets.labelled("lattice", 300, width, 2, noise=0.03)
    assert_pruned(X, y, metric, start=np.arange(300))


@pytest.mark.parametrize(
    "options",
    [
        {"method": "stolp_pairwise"},
        {"method": "fcnn"},
        {"max_risk": 1.5},
        {"tolerance": 0.1},
        {"tolerance": 1, "start": np.arange(100)},
        {"edit": "wilson"},
    ],
)
def test_with_other_options(options):
    assert assert_pruned(*datasets.labelled("uniform", 400, 3), **options) > 0


def test_a_lone_class_keeps_one_prototype():
    X, y = np.c_[[0, 0, 1, 2]], np.array([0, 1, 0, 0])
    assert assert_pruned(X, y, start=[0, 2, 3]) == 2


def test_prune_is_a_flag():
    with pytest.raises(ValueError, match="True or False"):
        fp.condense([[0], [1]], [0, 1], prune="no")
