"""`select` and `accuracy_curve`."""

import datasets
import numpy as np
import pytest
import reference
from checks import run_python
from numpy.testing import assert_array_equal

import fastproto as fp
from fastproto import _contest
from fastproto._budget import curve, polls
from fastproto._kernels import kernels
from fastproto._progress import Crew
from fastproto._tree import build_tree

METRICS = ["euclidean", "cosine", "manhattan", "chebyshev"]


def held_out(X, y):
    test = np.random.default_rng(0).permutation(len(X)) < len(X) // 3
    return X[~test], y[~test], X[test], y[test]


def predict(X, y, kept, Q, metric="euclidean"):
    return y[kept][fp.Index(X[kept], metric=metric).query(Q)[1][:, 0]]


def accuracy(X, y, kept, Q, answers, metric="euclidean"):
    return np.mean(predict(X, y, kept, Q, metric) == answers)


@pytest.mark.parametrize("width", [2, 20])
@pytest.mark.parametrize("kind", datasets.KINDS)
def test_the_size_is_met_and_each_class_comes_first(kind, width):
    X, y = datasets.labelled(kind, 300, width)
    selection = fp.select(X, y, 8)
    assert len(set(selection.indices)) == len(selection) == 8
    assert set(y[selection.indices[:3]]) == {0, 1, 2}
    assert_array_equal(np.flatnonzero(selection.fate == "kept"), np.sort(selection.indices))


@pytest.mark.parametrize("width", [3, 16])
@pytest.mark.parametrize("metric", METRICS)
def test_a_twentieth_of_noisy_rows_beats_them_all(metric, width):
    X, y, Q, answers = held_out(*datasets.labelled("low_rank", 3000, width, noise=0.2))
    selection = fp.select(X, y, 0.05, metric=metric)
    found = fp.accuracy_curve(X, y, selection, Q, answers)
    assert (len(selection), selection.metric, selection.method) == (100, metric, "select")
    assert found.accuracy[-1] > found.full + 0.04
    assert (found.accuracy > found.random).all()


@pytest.mark.parametrize("size", [0.3, 0.6, 0.9])
def test_a_large_budget_leaves_out_noise(size):
    X, y, Q, answers = held_out(*datasets.labelled("uniform", 3000, 2, noise=0.2))
    kept = fp.select(X, y, size).indices
    assert len(kept) == round(size * len(X))
    assert accuracy(X, y, kept, Q, answers) > accuracy(X, y, slice(None), Q, answers) + 0.03


def test_a_sample_of_voters_learns_a_clean_boundary(monkeypatch):
    monkeypatch.setattr(polls, "MANY_ROWS", 1000)
    X, y, Q, answers = held_out(*datasets.checkerboard(50_000))
    assert accuracy(X, y, fp.select(X, y, 48).indices, Q, answers) > 0.96


@pytest.mark.parametrize(("name", "least"), [("banana", 0.89), ("satimage", 0.89)])
def test_real_data(real_data, name, least):
    X, y, Q, answers = held_out(*real_data(name))
    assert accuracy(X, y, fp.select(X, y, 0.05).indices, Q, answers) > least


@pytest.mark.parametrize("class_weight", ["balanced", {0: 0}, {0: 1e-30, 2: 1e30}])
def test_a_sample_of_voters_under_extreme_weights(class_weight):
    X, y = datasets.make("uniform", 30_000, 1), np.zeros(30_000, int)
    X[:4, 0], y[:4] = [2, 2.1, 3, 3.1], [1, 1, 2, 2]
    kept = fp.select(X, y, 4, class_weight=class_weight).indices
    assert len(set(kept)) == 4
    assert not {2, 3} & set(fp.verify(X, y, kept))


@pytest.mark.parametrize("count", range(2, 9))
def test_tiny_inputs_at_every_size(count):
    X, y = datasets.make("uniform", count, 2), np.arange(count) % 2
    for size in range(2, count + 3):
        kept = fp.select(X, y, size).indices
        assert len(set(kept)) == len(kept) == min(size, count)
        assert set(y[kept[:2]]) == {0, 1}


def test_hundreds_of_classes():
    y = np.repeat(np.arange(300), np.arange(300) % 7 + 1)
    X = 100 * datasets.make("uniform", 300, 5)[y] + datasets.make("uniform", len(y), 5, seed=1)
    for size in (300, 400):
        kept = fp.select(X, y, size).indices
        assert len(kept) == size
        assert not len(fp.verify(X, y, kept[:300]))


def test_equal_rows_are_kept_once_under_their_commonest_label():
    X, y = [[0], [0], [0], [5], [5], [9]], list("baabba")
    selection = fp.select(X, y, 6)
    assert selection.fate.tolist() == ["conflict", "kept", "duplicate", "kept", "duplicate", "kept"]


def test_repeated_rows_vote_each_time():
    X = np.array([0, 1, 2, 10, 11, 12] + [20, 21] * 10)[:, None]
    y = np.array([0, 0, 0, 1, 1, 1] + [0] * 20)
    assert_array_equal(fp.verify(X, y, fp.select(X, y, 2)), [0, 1, 2])


def test_a_class_of_nothing_but_conflicts_still_gets_a_row():
    selection = fp.select([[0], [0], [0], [5]], list("aacb"), 3)
    assert sorted(selection.indices) == [0, 2, 3]
    assert selection.lost_classes == ()
    assert sorted(fp.select(np.ones((4, 2)), list("abab"), 4).indices) == [0, 1]


def rare_class(count=3000):
    rng = np.random.default_rng(0)
    y = (rng.random(count) < 0.04).astype(int)
    return rng.standard_normal((count, 3)) + 0.8 * y[:, None], y


def test_min_per_class_is_met_first():
    X, y = rare_class()
    y[:2] = 2
    kept = fp.select(X, y, 40, min_per_class=6).indices
    assert np.bincount(y[kept[:3]]).tolist() == [1, 1, 1]
    assert np.bincount(y[kept[:14]]).tolist() == [6, 6, 2]
    assert len(kept) == 40


@pytest.mark.parametrize("class_weight", ["balanced", {1: 24}])
def test_class_weights_raise_balanced_accuracy(class_weight):
    X, y, Q, answers = held_out(*rare_class(9000))

    def balanced(**options):
        right = predict(X, y, fp.select(X, y, 20, **options).indices, Q) == answers
        return (right[answers == 0].mean() + right[answers == 1].mean()) / 2

    assert balanced(class_weight=class_weight) > balanced() + 0.12


@pytest.mark.parametrize("width", [5, 20])
def test_only_the_random_state_changes_the_result(width, monkeypatch):
    X, y = datasets.labelled("lattice", 800, width)
    kept = fp.select(X, y, 20, n_jobs=1).indices
    assert not np.array_equal(fp.select(X, y, 20, random_state=1).indices, kept)
    assert_array_equal(fp.select(X, y, 20, random_state=np.random.default_rng(0)).indices, kept)
    assert_array_equal(fp.select(X.astype(np.uint8), np.array(list("zyx"))[y], 20).indices, kept)
    monkeypatch.setattr(_contest, "PIECE", 2**14)
    for algorithm in ("kd_tree", "ball_tree", "brute"):

        def forced(rows, crew, algorithm=algorithm, **options):
            return build_tree(rows, algorithm, crew, **options)

        monkeypatch.setattr(_contest, "best_tree", forced)
        assert_array_equal(fp.select(X, y, 20, n_jobs=3).indices, kept)


def test_every_build_gives_the_same_rows():
    script = """
import datasets, fastproto as fp
for width in (3, 40):
    X, y = datasets.labelled("clustered", 1000, width)
    print(*fp.select(X, y, 30).indices, *fp.condense(X, y, method="compact").indices)
"""
    runs = [run_python("-c", script, FASTPROTO_ISA=isa) for isa in fp.available_isas()]
    assert [run.stderr for run in runs] == [""] * len(runs)
    assert len({run.stdout for run in runs}) == 1


def test_a_contest_knows_the_true_score_and_never_overrates_a_swap():
    X, y = datasets.labelled("uniform", 400, 3)
    codes, everyone, sigmoid = y.astype(np.int32), np.arange(400), curve.sigmoid(kernels.OCTAVE)
    levels = kernels.levels_of(fp.pairwise_distances(X, metric="sqeuclidean"))
    far = levels.max() + 2 * sigmoid.band
    np.fill_diagonal(levels, far)

    def true_score(kept):
        allied = y[:, None] == y[kept]
        ally, foe = (np.where(side, levels[:, kept], far).min(axis=1) for side in (allied, ~allied))
        margins = np.clip(foe - ally, -sigmoid.band, sigmoid.band)
        return sigmoid.scores[(margins + sigmoid.band) >> sigmoid.shift].sum()

    rows = kernels.Rows(X, kernels.Metric.EUCLIDEAN)
    electorate = _contest.Electorate(rows, codes, everyone, np.ones(400, np.int32), True, Crew())
    canvass = _contest.Canvass(electorate, everyone[:30], 3)
    canvass.nominate(everyone[30:], 400, sigmoid)
    contest = canvass.contest(sigmoid, np.ones(3, np.int64))
    scores = [contest.score]
    assert contest.score == true_score(everyone[:30])
    for member in range(400):
        contest.improve(member, member + 1)
        assert scores[-1] <= contest.score <= true_score(contest.chosen())
        scores.append(contest.score)
    assert scores[-1] > scores[0]


def test_levels_rise_with_keys():
    keys = np.sort(np.r_[0, np.inf, 2.0 ** np.random.default_rng(0).uniform(-3, 3, 10**5)])
    levels = kernels.levels_of(keys)
    assert (np.diff(levels) >= 0).all()
    assert np.ptp(levels[1:-1] / kernels.OCTAVE - np.log2(keys[1:-1])) < 0.02


def test_progress_ends_each_phase():
    last = {}
    X, y = datasets.labelled("uniform", 500, 2)
    fp.select(X, y, 20, progress=lambda phase, done, total: last.update({phase: total - done}))
    assert {"selecting", "ordering"} <= set(last)
    assert set(last.values()) == {0}


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [
        (2, {}, "size=2 is below the number of classes, 3"),
        (0.01, {}, r"size=0.01 \(1 rows\) is below the number of classes"),
        (-4, {}, "below the number of classes"),
        (8, {"min_per_class": 3}, "the 9 rows that min_per_class=3 needs"),
        (1.0, {}, "fraction between 0 and 1"),
        (np.nan, {}, "fraction between 0 and 1"),
        ("5%", {}, "fraction between 0 and 1"),
        (True, {}, "whole number"),
        (9, {"min_per_class": 0}, "min_per_class must be at least 1"),
        (9, {"class_weight": "even"}, "'balanced'"),
        (9, {"class_weight": {7: 1}}, "label 7, which y lacks"),
        (9, {"class_weight": {0: -1}}, "class_weight must be a number"),
        (9, {"class_weight": dict.fromkeys(range(3), 0)}, "every class a weight of 0"),
        (9, {"random_state": -1}, "random_state"),
    ],
)
def test_bad_options(size, options, message):
    with pytest.raises(ValueError, match=message):
        fp.select(*datasets.labelled("uniform", 100, 2), size, **options)


@pytest.mark.parametrize("metric", METRICS)
def test_the_curve_is_the_accuracy_of_each_prefix(metric):
    X, y, Q, answers = held_out(*datasets.labelled("lattice", 600, 5))
    answers[:5] = 9  # a class that only the test rows have
    selection = fp.select(X, y, 40, metric=metric)
    found = fp.accuracy_curve(X, y, selection, Q, answers)

    def literal(kept):
        return np.mean(y[kept][reference.knn(X[kept], Q, 1, metric)[1][:, 0]] == answers)

    sample = np.random.default_rng(0).permutation(len(X))
    assert found.sizes[[0, -1]].tolist() == [3, 40]
    assert found.accuracy.tolist() == [literal(selection.indices[:size]) for size in found.sizes]
    assert found.random.tolist() == [literal(sample[:size]) for size in found.sizes]
    assert found.full == literal(slice(None))


def test_the_curve_takes_row_numbers_and_sizes():
    X, y, Q = [[0], [4], [9]], list("aba"), [[1], [5], [8], [10]]
    found = fp.accuracy_curve(X, y, [1, 2, 0], Q, list("abaa"), sizes=[3, 1, 2])
    assert (found.sizes.tolist(), found.accuracy.tolist()) == ([1, 2, 3], [0.25, 0.75, 1])
    assert repr(found).splitlines()[-1].split() == ["all", "100.0%"]


@pytest.mark.parametrize(
    ("Q", "answers", "options", "message"),
    [
        ([[1, 2]], ["a"], {}, "widths differ: X_test"),
        ([[1]], ["a", "b"], {}, "lengths differ.*y_test"),
        ([[1]], [0], {}, "shares no label"),
        ([[1]], ["a"], {"sizes": [3]}, "from 1 to the selection's size, 2"),
        ([[1]], ["a"], {"sizes": [0.5]}, "whole numbers"),
    ],
)
def test_bad_curves(Q, answers, options, message):
    with pytest.raises(ValueError, match=message):
        fp.accuracy_curve([[0], [4], [9]], list("aba"), [0, 1], Q, answers, **options)
