import io
import json
import pickle
import tracemalloc
import zipfile
from datetime import date
from decimal import Decimal
from pathlib import Path

import datasets
import numpy as np
import pytest
import reference

import fastproto as fp
from fastproto import _voting

VERSION_1 = Path(__file__).with_name("model_version_1.npz")


def defined_predictions(X, y, kept, Q, k, reject, metric):
    keys = reference.keys(reference.points(Q, metric), reference.points(X[kept], metric), metric)
    labels, answers = y[kept], []
    if reject == "diameter":
        limits = {c: reference.diameter(X[y == c], metric) for c in set(labels)}
    elif reject:
        others, samples = np.setdiff1d(np.arange(len(X)), kept), {}
        for c in set(labels):
            rows = others[y[others] == c]
            samples[c] = reference.pairwise_distances(X, X[kept][labels == c], metric)[rows].min(1)
        pooled = np.concatenate(list(samples.values()))
        limits = {c: np.quantile(s if len(s) >= 20 else pooled, reject) for c, s in samples.items()}
    for key in keys:
        order = np.argsort(key, kind="stable")
        if reject == "diameter":
            left = [
                c for c in limits if reference.length(key[labels == c].min(), metric) <= limits[c]
            ]
            order = order[np.isin(labels[order], left)]
        answer = reference.vote(labels[order[:k]]) if len(order) else -1
        if isinstance(reject, float):
            distance = reference.reported(key[labels == answer].min(), metric)
            answer = -1 if distance > limits[answer] else answer
        answers.append(answer)
    return answers


@pytest.mark.parametrize("reject", [None, "diameter", 0.9])
@pytest.mark.parametrize("metric", reference.METRICS)
@pytest.mark.parametrize(("kind", "width"), [("lattice", 4), ("uniform", 2), ("clustered", 20)])
def test_predictions_equal_the_definition(reject, metric, kind, width, monkeypatch):
    monkeypatch.setattr(_voting, "SMALLEST_BLOCK", 1)
    monkeypatch.setattr(_voting, "WHOLE_UP_TO", 0)
    X, y = datasets.labelled(kind, 500, width, noise=0)
    y[:3], y[3:12] = [3, 3, 4], 5
    rng = np.random.default_rng(0)
    kept = np.r_[rng.permutation(np.arange(12, 500))[:60], 0, 2, 3]
    Q = np.r_[X[:50], X[:150] + np.round(rng.standard_t(1, (150, width)) * X.std(), 1) + 0.05]
    for k in (1, 2, 7):
        model = fp.Model(X, y, kept, k=k, reject=reject, metric=metric)
        wanted = defined_predictions(X, y, kept, Q, k, reject, metric)
        assert model.predict(Q).tolist() == wanted
        assert model.is_unknown(Q).tolist() == [answer == -1 for answer in wanted]


@pytest.mark.parametrize("kind", datasets.KINDS)
@pytest.mark.parametrize("metric", reference.METRICS)
def test_diameters_are_exact(tmp_path, kind, metric):
    for width in (1, 3, 16):
        X, y = datasets.labelled(kind, 400, width, 2)
        fp.Model(X, y, [0], reject="diameter", metric=metric).save(tmp_path / "m.npz")
        with np.load(tmp_path / "m.npz") as saved:
            wanted = [reference.diameter(X[y == c], metric) for c in saved["labels"]]
            assert saved["limits"].tolist() == wanted


def test_it_takes_the_selections_metric_and_owns_its_rows():
    X, y = datasets.labelled("clustered", 200, 16)
    selection, Q = fp.condense(X, y, metric="cosine"), X.copy()
    model = fp.Model(X, y, selection)
    X[:] = 1
    assert model.metric == "cosine"
    assert np.array_equal(model.prototypes, Q[selection.indices])
    assert np.array_equal(model.labels, y[selection.indices])
    assert np.array_equal(model.predict(Q), y)


def two_classes(labels, **options):
    y = (
        labels[[0, 0, 1, 1]]
        if isinstance(labels, np.ndarray)
        else [labels[i] for i in (0, 0, 1, 1)]
    )
    return fp.Model([[0], [1], [8], [9]], y, [1, 2], **options)


@pytest.mark.parametrize(
    ("labels", "unknown"),
    [
        (np.array([7, 255], np.uint8), -1),
        (np.array([2**64 - 1, 2**64 - 2], np.uint64), -1),
        (np.array([0.1, np.inf], np.float32), -1),
        (np.array([True, False]), -1),
        (np.array(["a", "Ж"]), "unknown"),
        (np.array(["a", "b"], "T"), "unknown"),
        (np.array([b"a", b"\xff"]), b"unknown"),
        (np.array(["2020-01-01", "2021-01-01"], "M8[D]"), -1),
        (["a\0", "\ud800"], "unknown"),
        ([1, "1"], "unknown"),
        (np.array([10**30, np.float32(0.1)], object), -1),
        (np.array([True, np.int8(3)], object), -1),
        ([Decimal("1.10"), date(2020, 1, 1)], -1),
    ],
)
@pytest.mark.parametrize("reject", [None, "diameter", 0.5])
def test_labels_survive_saving_and_pickling(tmp_path, labels, unknown, reject):
    model = two_classes(labels, reject=reject, metadata={"columns": ["é"], "scale": [0.1]})
    model.save(tmp_path / "model")
    with np.load(tmp_path / "model", allow_pickle=False) as saved:
        assert json.loads(dict(saved)["header"].item())["k"] == 1
    for copy in (model, fp.Model.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert list(copy.predict([[0], [9], [99]])) == [*labels, unknown if reject else labels[1]]
        assert (copy.labels.dtype, copy.reject) == (model.labels.dtype, reject)
        assert copy.metadata == {"columns": ["é"], "scale": [0.1]}


def test_booleans_stay_booleans_beside_the_unknown_label():
    answers = two_classes([True, False], reject="diameter").predict([[0], [9], [99]])
    assert repr(answers.tolist()) == "[True, False, -1]"


def test_the_unknown_label_cannot_be_a_real_one():
    for labels in ([-1, 1], ["unknown", "b"]):
        with pytest.raises(ValueError, match="unknown_label"):
            two_classes(labels, reject=0.95)
        assert two_classes(labels).predict([0]).tolist() == labels[:1]
        for mark in (0, "?"):
            model = two_classes(labels, reject=0.95, unknown_label=mark)
            assert model.predict([[0], [99]]).tolist() == [labels[0], mark]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 3}, "only 2 prototypes"),
        ({"reject": 95}, "'diameter'"),
        ({"reject": True}, "'diameter'"),
        ({"reject": "far"}, "'diameter'"),
        ({"metadata": {"a": {1}}}, "metadata"),
        ({"reject": 0.9, "unknown_label": [5]}, "one label"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        two_classes([0, 1], **options)


def test_a_quantile_needs_rows_that_are_not_prototypes():
    with pytest.raises(ValueError, match="not prototypes"):
        fp.Model([[0], [1]], [0, 1], [0, 1], reject=0.95)


def test_a_version_1_file_still_loads():
    model = fp.Model.load(VERSION_1)
    assert model.predict([[0, 1], [9, 8], [50, 50]]).tolist() == ["fir", "oak", "unknown"]
    assert (model.k, model.reject, model.metric) == (2, 0.95, "manhattan")
    assert model.metadata == {"columns": ["x", "y"]}


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(file, **_):
        file.write(b"PK")
        raise OSError("No space left on device")

    path = tmp_path / "m.npz"
    path.write_bytes(b"old")
    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        two_classes([0, 1]).save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def altered(path, save=np.savez, **changes):
    with np.load(VERSION_1) as saved:
        save(path, **{**saved, **changes})
    return path


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "version 2, which is newer"),
        ({"format": "other"}, "not a fastproto model"),
        ({"classes": np.array([0, 0, 1, 9], np.int32)}, "damaged"),
        ({"classes": np.array([0, 1], np.int32)}, "damaged"),
        ({"prototypes": np.full((4, 2), np.nan)}, "damaged.*NaN"),
        ({"prototypes": np.float64(1)}, "damaged"),
        ({"prototypes": np.array([[print]] * 4)}, "damaged"),
        ({"limits": np.ones(1)}, "damaged"),
        ({"header": b"[" * 100_000}, "damaged"),
    ],
)
def test_files_that_do_not_fit(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        fp.Model.load(altered(tmp_path / "m.npz", **changes))


def test_foreign_and_missing_files(tmp_path):
    np.savez(tmp_path / "data.npz", X=np.eye(2))
    np.save(tmp_path / "data.npy", np.eye(2))
    for name in ("data.npz", "data.npy"):
        with pytest.raises(ValueError, match="not a fastproto model"):
            fp.Model.load(tmp_path / name)
    with pytest.raises(FileNotFoundError):
        fp.Model.load(tmp_path / "absent.npz")


def test_claimed_sizes_are_not_allocated(tmp_path):
    bomb = altered(tmp_path / "bomb.npz", np.savez_compressed, prototypes=np.zeros((4, 10**6)))
    header = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 2)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(altered(tmp_path / "liar.npz"), "a") as archive:
        archive.writestr("more.npy", header.getvalue())
    tracemalloc.start()
    try:
        for path in (bomb, tmp_path / "liar.npz"):
            with pytest.raises(ValueError, match="damaged"):
                fp.Model.load(path)
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


def test_damage_is_an_error_or_changes_nothing(tmp_path):
    whole, path, Q = VERSION_1.read_bytes(), tmp_path / "m.npz", [[0, 1], [9, 8], [50, 50]]
    for at in range(0, len(whole), 5):
        path.write_bytes(whole[:at])
        with pytest.raises(ValueError, match="truncated"):
            fp.Model.load(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        try:
            assert fp.Model.load(path).predict(Q).tolist() == ["fir", "oak", "unknown"]
        except ValueError as error:
            assert "fastproto model" in str(error)


def test_columns_in_another_order_are_refused(tmp_path):
    pd = pytest.importorskip("pandas")
    X, y = pd.DataFrame({"width": [0, 9], "height": [9, 0]}), ["tall", "wide"]
    fp.Model(X, y, [0, 1]).save(tmp_path / "m.npz")
    model, swapped = fp.Model.load(tmp_path / "m.npz"), X[["height", "width"]]
    for Q in (X, X.to_numpy(), X.rename(columns=str.upper)):
        assert model.predict(Q).tolist() == y
    with pytest.raises(ValueError, match="'height' is column 0 of Q, but was column 1"):
        model.predict(swapped)
    with pytest.raises(ValueError, match="'height' is column 0 of X_test"):
        fp.accuracy_curve(X, y, [0, 1], swapped, y)


def test_saving_takes_any_name_and_blames_that_name(tmp_path):
    model, longest = fp.Model([[0], [1]], [0, 1], [0, 1]), tmp_path / ("m" * 251 + ".npz")
    with pytest.raises(FileNotFoundError) as failure:
        model.save(tmp_path / "absent" / "m.npz")
    assert failure.value.filename == str(tmp_path / "absent" / "m.npz")
    model.save(longest)
    assert list(tmp_path.iterdir()) == [longest]
