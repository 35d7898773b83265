"""The samplers give imbalanced-learn's rows in its order, except where it has a defect."""

import pickle
import tracemalloc

import datasets
import numpy as np
import pandas as pd
import pytest
from imblearn import under_sampling as stock
from imblearn.combine import SMOTEENN, SMOTETomek
from imblearn.pipeline import make_pipeline
from imblearn.utils.estimator_checks import estimator_checks_generator
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

import fastproto as fp
import fastproto.imblearn as ours

DROP_INS = [name for name in ours.__all__ if name != "PrototypeSampler"]
X, Y = datasets.labelled("uniform", 600, 3, classes=7, noise=0.15)
Y = np.array([2, 2, 2, 0, 1, 1, 3])[Y]  # four classes of different sizes
MANHATTAN = NearestNeighbors(n_neighbors=4, p=1)


def make(module, name, **options):
    sampler = getattr(module, name)(**options)
    seeded = "random_state" in sampler.get_params() and "random_state" not in options
    return sampler.set_params(random_state=0) if seeded else sampler


def kept(sampler, X, y):
    sampler.fit_resample(X, y)
    return sampler.sample_indices_.tolist()


def assert_same_output(name, X, y, **options):
    mine, theirs = make(ours, name, **options), make(stock, name, **options)
    for result, expected in zip(mine.fit_resample(X, y), theirs.fit_resample(X, y), strict=True):
        assert_array_equal(result, expected, strict=True)
    assert_array_equal(X[mine.sample_indices_], X[theirs.sample_indices_], strict=True)
    assert mine.sample_indices_.dtype == theirs.sample_indices_.dtype
    assert vars(mine).keys() == vars(theirs).keys()
    for attribute in ("sampling_strategy_", "n_iter_", "classes_to_clean_"):
        assert getattr(mine, attribute, None) == getattr(theirs, attribute, None)


@pytest.mark.parametrize(
    ("estimator", "check"),
    [pair for name in ours.__all__ for pair in estimator_checks_generator(make(ours, name))],
    ids=lambda part: getattr(getattr(part, "func", part), "__name__", type(part).__name__),
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("strategy", ["auto", "all", "majority", "not majority", [1, 2]], ids=str)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("EditedNearestNeighbours", {}),
        ("EditedNearestNeighbours", {"kind_sel": "mode", "n_neighbors": 4}),
        ("EditedNearestNeighbours", {"n_neighbors": MANHATTAN}),
        ("RepeatedEditedNearestNeighbours", {}),
        ("RepeatedEditedNearestNeighbours", {"kind_sel": "mode", "n_neighbors": MANHATTAN}),
        ("RepeatedEditedNearestNeighbours", {"max_iter": 2, "n_neighbors": 1}),
        ("AllKNN", {}),
        ("AllKNN", {"kind_sel": "mode", "n_neighbors": 6}),
        ("AllKNN", {"allow_minority": True, "n_neighbors": MANHATTAN}),
        ("TomekLinks", {}),
        ("OneSidedSelection", {}),
        ("OneSidedSelection", {"n_neighbors": 3, "n_seeds_S": 3}),
        ("NeighbourhoodCleaningRule", {}),
        ("NeighbourhoodCleaningRule", {"n_neighbors": MANHATTAN, "threshold_cleaning": 2.5}),
        ("NeighbourhoodCleaningRule", {"edited_nearest_neighbours": stock.TomekLinks()}),
    ],
)
def test_cleaners_equal_the_peer(name, options, strategy):
    assert_same_output(name, X, Y, sampling_strategy=strategy, **options)


@pytest.mark.filterwarnings("ignore:The number of the samples")
@pytest.mark.parametrize("strategy", ["auto", "all", {2: 30, 1: 100}], ids=str)
@pytest.mark.parametrize("n_neighbors", [3, MANHATTAN, NearestNeighbors(p=3)], ids=str)
@pytest.mark.parametrize("version", [1, 2, 3])
def test_near_miss_equals_the_peer(version, n_neighbors, strategy):
    options = {"version": version, "n_neighbors": n_neighbors, "sampling_strategy": strategy}
    assert_same_output("NearMiss", X, Y, **options)


@pytest.mark.parametrize("majority", ["a", "z"])
@pytest.mark.parametrize(
    "n_neighbors", [None, KNeighborsClassifier(1, p=1), KNeighborsClassifier(3, weights="distance")]
)
def test_condensing_equals_the_peer_when_positions_are_row_numbers(n_neighbors, majority):
    y = np.where(Y[:150] == 3, "m", majority)
    first = np.argsort(y != majority, kind="stable")
    assert_same_output("CondensedNearestNeighbour", X[first], y[first], n_neighbors=n_neighbors)


def condense_row_by_row(X, y, k, seed, majority):
    """One sweep from the definition; equally near rows are taken in the order that they joined."""
    store = [*np.flatnonzero(y != majority), seed]
    for row in np.flatnonzero(y == majority):
        nearest = np.argsort(((X[store] - X[row]) ** 2).sum(axis=1), kind="stable")[:k]
        if row != seed and np.bincount(y[store][nearest]).argmax() != majority:
            store.append(row)
    return [row for row in store if y[row] == majority]


@pytest.mark.parametrize("kind", ["uniform", "lattice"])
@pytest.mark.parametrize("majority", [0, 1])
@pytest.mark.parametrize("k", [1, 2, 3, 4])
def test_condensing_in_batches_equals_row_by_row(k, majority, kind):
    X, y = datasets.labelled(kind, 1200, 6, classes=4, noise=0.5)
    y = np.where(y > 0, majority, 1 - majority)
    rows = kept(make(ours, "CondensedNearestNeighbour", n_neighbors=k), X, y)
    rows = [row for row in rows if y[row] == majority]
    assert rows == condense_row_by_row(X, y, k, rows[0], majority)


@pytest.mark.parametrize("name", DROP_INS)
def test_other_inputs_keep_the_same_rows(name):
    sampler = make(ours, name)
    assert isinstance(sampler, getattr(stock, name))
    expected = kept(sampler, X[:200], Y[:200])
    assert kept(clone(sampler), csr_array(X[:200]), Y[:200]) == expected
    assert kept(pickle.loads(pickle.dumps(sampler)), X[:200], Y[:200]) == expected
    assert kept(sampler, X[:200], np.array(list("abcd"))[Y[:200]]) == expected


def test_inside_the_peers_combinations():
    for combination, slot, name in [
        (SMOTEENN, "enn", "EditedNearestNeighbours"),
        (SMOTETomek, "tomek", "TomekLinks"),
    ]:
        cleaner = make(ours, name, sampling_strategy="all")
        result = combination(random_state=0, **{slot: cleaner}).fit_resample(X, Y)
        assert_array_equal(result[0], combination(random_state=0).fit_resample(X, Y)[0])


def test_cross_validating_a_pipeline_in_worker_processes():
    mine, theirs = (make_pipeline(m.AllKNN(), KNeighborsClassifier()) for m in (ours, stock))
    scores = cross_val_score(mine, X, Y, n_jobs=2, error_score="raise")
    assert_array_equal(scores, cross_val_score(theirs, X, Y))


@pytest.mark.parametrize(
    ("options", "choose"),
    [
        ({}, lambda: fp.condense(X, Y)),
        ({"method": "tomek"}, lambda: fp.edit(X, Y, method="tomek")),
        ({"size": 20}, lambda: fp.select(X, Y, 20)),
    ],
)
def test_prototype_sampler_equals_the_library(options, choose):
    assert kept(ours.PrototypeSampler(**options), X, Y) == choose().indices.tolist()


# The peer's defects.


def test_duplicates_with_different_labels_are_a_tomek_link():
    X, y = np.c_[[0, 0, 5, 6, 7, 20, 21]], [0, 1, 1, 1, 1, 0, 0]
    assert kept(ours.TomekLinks(sampling_strategy="all"), X, y) == [2, 3, 4, 5, 6]


def test_a_duplicate_never_votes_for_itself():
    X, y = np.c_[[0, 0, 5, 6, 7, 20, 21, 22, 23]], [0, 1, 1, 1, 1, 0, 0, 0, 0]
    sampler = ours.EditedNearestNeighbours(sampling_strategy=[1], n_neighbors=1)
    assert kept(sampler, X, y) == [0, 5, 6, 7, 8, 2, 3, 4]


@pytest.mark.parametrize("name", ["EditedNearestNeighbours", "RepeatedEditedNearestNeighbours"])
def test_string_labels_can_vote(name):
    expected = make(stock, name, kind_sel="mode").fit_resample(X, Y)[0]
    result = make(ours, name, kind_sel="mode").fit_resample(X, np.array(list("abcd"))[Y])[0]
    assert_array_equal(result, expected)


@pytest.mark.parametrize("name", ours.__all__)
def test_dataframes_come_back_as_their_own_rows(name):
    index = [f"row {i}" for i in range(len(X))]
    frame = pd.DataFrame({"x": X[:, 0], "y": X[:, 1].astype(np.float32), "id": 2**53 + 1}, index)
    labels = pd.Series(pd.Categorical.from_codes(Y, list("abcd")), index, name="label")
    sampler = make(ours, name)
    kept_frame, kept_labels = sampler.fit_resample(frame, labels)
    pd.testing.assert_frame_equal(kept_frame, frame.iloc[sampler.sample_indices_], check_exact=True)
    pd.testing.assert_series_equal(kept_labels, labels.iloc[sampler.sample_indices_])


def test_repeated_editing_reports_the_rows_that_it_returns():
    X, y = np.c_[[10, 0, 11, 1, 12, 2, 13, 3, 14]], [1, 0, 1, 0, 1, 0, 1, 0, 1]
    sampler = ours.RepeatedEditedNearestNeighbours()
    assert_array_equal(sampler.fit_resample(X, y)[0], X[sampler.sample_indices_])
    assert sampler.sample_indices_.tolist() == [1, 3, 5, 7, 0, 2, 4, 6, 8]


def test_condensing_keeps_the_boundary_row():
    sampler = ours.CondensedNearestNeighbour(random_state=3)
    assert 4 in kept(sampler, np.c_[[0, 10, 11, 12, 1]], [0, 1, 1, 1, 1])


@pytest.mark.parametrize("name", ["CondensedNearestNeighbour", "OneSidedSelection"])
def test_no_seed_is_returned_twice(name):
    rows = kept(make(ours, name, n_seeds_S=2000), X, Y)
    assert len(rows) == len(set(rows))


@pytest.mark.parametrize("name", ["CondensedNearestNeighbour", "OneSidedSelection"])
def test_balanced_classes_have_one_minority(name):
    y = 1 - np.arange(len(X)) % 2
    counts = np.bincount(make(ours, name).fit_resample(X, y)[1])
    assert counts[0] == len(X) // 2
    assert counts[1] > 50


def test_near_miss_2_holds_no_matrix_of_distances():
    X, y = datasets.labelled("uniform", 12_000, 2, classes=3)
    tracemalloc.start()
    try:
        ours.NearMiss(version=2).fit_resample(X, y > 0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8_000 * 4_000  # an eighth of that matrix
