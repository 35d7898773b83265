import datasets
import numpy as np
import pytest
import reference

import fastproto as fp
from fastproto._condensing import class_pairs


def assert_as_defined(X, y, **options):
    found = fp.condense(X, y, method="stolp_pairwise", **options).indices
    assert found.tolist() == reference.stolp_pairwise(X, y, **options).tolist()


def islands(seed, classes, width, rows=200):
    """Classes of many sizes and spreads: some overlap, some touch, and some are far apart."""
    rng = np.random.default_rng(seed)
    y = np.r_[0, 1, (rng.random(rows) ** 2 * classes).astype(int)]
    centres, spreads = rng.integers(1, 60, (classes, width)), rng.choice([0.5, 3, 12], classes)
    return np.rint(centres[y] + spreads[y, None] * rng.standard_normal((len(y), width))) + 0.5, y


def test_ten_point_example():
    first = [180, 33, 99, 224, 144, 176, 72, 165, 82, 220]
    second = [114, 41, 78, 180, 97, 132, 97, 154, 163, 181]
    X, y = np.column_stack([first, second]), [0, 0, 1, 1, 1, 1, 2, 2, 2, 2]
    found = fp.condense(X, y, method="stolp_pairwise")
    assert found.indices.tolist() == [3, 9, 5, 7, 0, 4, 1, 6, 2]


@pytest.mark.parametrize("name", ["banana", "satimage", "letter"])
def test_known_answers(real_data, expected, name):
    found = fp.condense(*real_data(name), method="stolp_pairwise")
    summary = reference.summary(found.indices) | {"conflicts": found.conflicts.tolist()}
    assert summary == expected[name]["condense stolp_pairwise"]


@pytest.mark.parametrize("kind", datasets.KINDS)
@pytest.mark.parametrize("width", [2, 40])
def test_it_equals_the_definition(kind, width):
    assert_as_defined(*datasets.labelled(kind, 200, width, 5))


@pytest.mark.parametrize("metric", reference.METRICS)
@pytest.mark.parametrize(("classes", "width"), [(2, 1), (2, 2), (3, 2), (20, 1), (20, 2), (8, 20)])
def test_skipped_and_far_apart_pairs(metric, classes, width):
    for seed in range(3):
        X, y = islands(seed, classes, width)
        assert_as_defined(X, y, metric=metric)
        assert_as_defined(X, y, metric=metric, start=[seed, 150, 20, 7][: 1 + seed])


def test_a_gap_equal_to_the_diameters_is_not_far():
    y = [0, 0, 1, 1, 2]
    for gap, wanted in [(2, [1, 2, 4]), (3, [0, 2, 4])]:
        X = np.c_[[0, 1, 1 + gap, 2 + gap, 99]]
        assert fp.condense(X, y, method="stolp_pairwise").indices.tolist() == wanted


@pytest.mark.parametrize("width", [2, 40])
def test_large_classes_in_small_tasks(width, monkeypatch):
    monkeypatch.setattr(class_pairs, "TASK_CELLS", 1)
    monkeypatch.setattr(class_pairs, "WAVE", 1)
    monkeypatch.setattr(class_pairs, "SMALL_CLASS", 100)
    assert_as_defined(*datasets.labelled("low_rank", 1500, width, 3, noise=0.2))


@pytest.mark.parametrize("classes", [2, 6])
@pytest.mark.parametrize("tolerance", [0.05, 0.3, 1])
def test_tolerance_applies_to_each_pair_and_to_the_whole(classes, tolerance):
    X, y = datasets.labelled("uniform", 300, 2, classes)
    assert_as_defined(X, y, tolerance=tolerance)
    found = fp.condense(X, y, method="stolp_pairwise", tolerance=tolerance)
    assert len(fp.verify(X, y, found)) <= tolerance * 300


def test_most_pairs_of_many_classes_are_never_measured(monkeypatch):
    X = datasets.make("uniform", 20_000, 2)
    y = (X * 20).astype(int) @ [1, 20]
    measured, narrow_gaps = [], class_pairs.kernels.narrow_gaps

    def counting(*args):
        measured.append(args[-1] - args[-2])
        narrow_gaps(*args)

    monkeypatch.setattr(class_pairs.kernels, "narrow_gaps", counting)
    assert not len(fp.verify(X, y, fp.condense(X, y, method="stolp_pairwise")))
    assert 0 < sum(measured) < 400 * 399 / 2 / 10


@pytest.mark.parametrize("metric", reference.METRICS)
@pytest.mark.parametrize(("width", "size"), [(3, 20), (8, 30), (16, 70)])
def test_many_overlapping_classes(metric, width, size):
    rng = np.random.default_rng(width)
    y = rng.integers(12, size=12 * size)
    X = np.rint(3 * (rng.standard_normal((12, width))[y] + rng.standard_normal((len(y), width))))
    assert_as_defined(X + 0.5, y, metric=metric)


@pytest.mark.parametrize("gap", [3, 40, 3000])
def test_risks_far_under_the_first_floor(gap):
    """Long thin classes side by side, whose seeds misclassify rows though no enemy is near."""
    rng = np.random.default_rng(gap)
    y = rng.integers(3, size=600)
    along = np.where(rng.random(600) < 0.5, 0, 50 * gap * (1 + y)) + 200 * rng.random(600)
    assert_as_defined(np.c_[along, gap * y], y)


@pytest.mark.parametrize("limit", ["MAX_CLASSES", "MAX_NEAR_PAIRS"])
def test_too_many_classes_are_refused(limit, monkeypatch):
    monkeypatch.setattr(class_pairs, limit, 4)
    with pytest.raises(ValueError, match=r"limit of 4 .*method='stolp'"):
        fp.condense(*datasets.labelled("uniform", 200, 2, 8), method="stolp_pairwise")
