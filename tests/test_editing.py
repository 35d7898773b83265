import datasets
import numpy as np
import pytest
import reference

import fastproto as fp
from fastproto import _editing, _voting


def assert_as_defined(X, y, method, **options):
    found, wanted = fp.edit(X, y, method=method, **options), reference.edit(X, y, method, **options)
    assert found.indices.tolist() == wanted.indices.tolist()
    assert set(found.spared_classes) == wanted.spared_classes
    return found


@pytest.mark.parametrize("method", reference.EDITORS)
@pytest.mark.parametrize("kind", datasets.KINDS)
def test_editors_equal_the_definition(method, kind):
    for width, classes in [(2, 3), (20, 12)]:
        assert_as_defined(*datasets.labelled(kind, 150, width, classes, noise=0.2), method)


@pytest.mark.parametrize("method", reference.EDITORS)
@pytest.mark.parametrize("metric", reference.METRICS)
def test_any_metric_k_and_seed(method, metric):
    X, y = datasets.labelled("lattice", 200, 5, 4, noise=0.3)
    for k in [1] if method == "tomek" else [1, 2, 4, 9]:
        assert_as_defined(X, y, method, k=k, metric=metric, random_state=k)


@pytest.mark.parametrize("method", reference.EDITORS)
def test_tiny_sets_and_blocks(method, monkeypatch):
    monkeypatch.setattr(_voting, "SMALLEST_BLOCK", 1)
    monkeypatch.setattr(_voting, "WHOLE_UP_TO", 0)
    for seed in range(40):
        rng = np.random.default_rng(seed)
        y = rng.permutation(np.r_[0, 0, 1, rng.integers(4, size=1 + seed // 2)])
        assert_as_defined(rng.integers(5, size=(len(y), 2)), y, method, random_state=seed)


@pytest.mark.parametrize("name", ["banana", "satimage", "letter"])
def test_known_answers(real_data, expected, name):
    answers = {key[5:]: value for key, value in expected[name].items() if key.startswith("edit")}
    assert answers
    for method, answer in answers.items():
        assert reference.summary(fp.edit(*real_data(name), method=method).indices) == answer


def test_equal_rows_with_different_labels_are_a_tomek_link():
    X, y = np.c_[[0, 0, 5, 6, 7, 20, 21]], [0, 1, 1, 1, 1, 0, 0]
    assert fp.edit(X, y, method="tomek").indices.tolist() == [2, 3, 4, 5, 6]


def test_a_class_that_would_vanish_is_spared():
    X, y = np.c_[[0, 1, 2, 3, 4, 5, 6]], list("aaabaaa")
    edited = fp.edit(X, y)
    assert (len(edited), edited.spared_classes) == (7, ("b",))
    assert fp.condense(X, y, edit="wilson").spared_classes == ("b",)


def test_holdout_calls_only_outvoted_rows_noise():
    X, y = datasets.labelled("uniform", 300, 2)
    test, judges = reference.deal(y, np.arange(300), 2, np.random.default_rng(0))
    edited = fp.edit(X, y, method="holdout")
    noise = np.setdiff1d(test, edited.indices).tolist()
    assert np.flatnonzero(edited.fate == "redundant").tolist() == judges.tolist()
    assert np.flatnonzero(edited.fate == "noise").tolist() == noise
    assert np.flatnonzero(fp.condense(X, y, edit=edited).fate == "noise").tolist() == noise


def test_later_passes_search_only_for_rows_that_lost_a_neighbour(monkeypatch):
    asked = []

    def spy(tree, queries, *rest):
        asked.append(len(queries))
        return _voting.nearest_in_blocks(tree, queries, *rest)

    monkeypatch.setattr(_editing, "nearest_in_blocks", spy)
    assert_as_defined(*datasets.labelled("uniform", 1000, 2, noise=0.03), "repeated")
    assert 0 < sum(asked) < 300  # the first pass, of the tree's own rows, goes another way


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8"])
@pytest.mark.parametrize("method", reference.EDITORS)
def test_memory_maps(tmp_path, method, dtype):
    X, y = datasets.labelled("clustered", 200, 14)
    np.save(tmp_path / "X.npy", datasets.as_dtype(X, dtype))
    assert_as_defined(np.load(tmp_path / "X.npy", mmap_mode="r"), y, method)


@pytest.mark.parametrize("method", reference.EDITORS)
def test_progress_completes_each_phase(method):
    last = {}
    X, y = datasets.labelled("uniform", 500, 2)
    fp.edit(X, y, method=method, progress=lambda phase, *state: last.update({phase: state}))
    assert any(phase.startswith("editing") for phase in last)
    assert all(done == total for done, total in last.values())


@pytest.mark.parametrize("method", ["stolp", "hart", "fcnn"])
@pytest.mark.parametrize("editor", reference.EDITORS)
def test_condensing_runs_on_the_survivors(method, editor):
    X, y = datasets.labelled("lattice", 300, 4)
    edited = fp.edit(X, y, method=editor, metric="manhattan")
    left = edited.indices
    wanted = left[reference.condense(X[left], y[left], method, metric="manhattan")].tolist()
    assert fp.condense(X, y, method=method, edit=edited).indices.tolist() == wanted
    assert (
        fp.condense(X, y, method=method, edit=editor, metric="manhattan").indices.tolist() == wanted
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "enn"}, "unknown method 'enn'.*'wilson'"),
        ({"k": 0}, "k must be at least 1"),
        ({"k": 20}, "k=20 is too large"),
        ({"k": 11, "method": "holdout"}, "reference part"),
        ({"k": 3, "method": "tomek"}, "k cannot be 3"),
        ({"random_state": "a"}, "random_state"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        fp.edit(*datasets.labelled("uniform", 20, 2), **options)


def test_edit_must_fit_the_call():
    X, y = datasets.labelled("uniform", 20, 2)
    with pytest.raises(ValueError, match="unknown edit"):
        fp.condense(X, y, edit=True)
    with pytest.raises(ValueError, match="lengths differ"):
        fp.condense(X[1:], y[1:], edit=fp.edit(X, y))
    with pytest.raises(ValueError, match="differs from the selection's"):
        fp.condense(X, y, edit=fp.edit(X, y), metric="cosine")


@pytest.mark.parametrize("k", [1, 3])
def test_multiedit_when_a_rows_neighbours_hold_no_judge(k):
    X, y = datasets.labelled("sorted", 600, 1, noise=0.3)
    y[:200] = np.arange(3, 203)  # a class's first row is always dealt to the first part
    assert_as_defined(X, y, "multiedit", k=k)


@pytest.mark.parametrize("method", ["holdout", "multiedit", "wilson", "repeated", "tomek"])
def test_the_parts_that_neighbours_come_in_change_nothing(method, monkeypatch):
    X, y = datasets.labelled("uniform", 500, 2)
    whole = fp.edit(X, y, method=method).indices
    monkeypatch.setattr("fastproto._voting.LONGEST_PART", 37)
    assert fp.edit(X, y, method=method).indices.tolist() == whole.tolist()
