"""A real cluster of two worker processes gives the result of one machine."""

import os
import pickle
import signal

import datasets
import numpy as np
import pytest
from local_cluster import two_workers
from test_streaming import METRICS, assert_same

import fastproto as fp

pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pd = pytest.importorskip("pandas")
fpd = pytest.importorskip("fastproto.dask")
partitions = pytest.importorskip("fastproto._chunked.partitions")


@pytest.fixture(scope="module")
def client():
    with two_workers() as client:
        yield client


@pytest.fixture
def many_chunks(monkeypatch):
    monkeypatch.setattr(partitions, "CHUNK_BYTES", 14_000)


def spread(X, y, rows=70):
    return da.from_array(X, chunks=(rows, -1)), da.from_array(y, chunks=rows)


def assert_all_agree(given, X, y, **options):
    kept = fp.condense(X, y, method="fcnn", **options)
    assert_same(fpd.condense(*given, **options), kept)
    assert_same(fpd.edit(*given, **options), fp.edit(X, y, **options))
    some = kept.indices[:10]
    np.testing.assert_array_equal(
        fpd.verify(*given, some, **options), fp.verify(X, y, some, **options)
    )


@pytest.mark.parametrize(
    "metric, kind, width",
    list(
        zip(METRICS, ["lattice", "duplicates", "clustered", "lattice"], [5, 2, 30, 4], strict=True)
    ),
)
def test_results_are_those_of_one_machine(client, many_chunks, metric, kind, width):
    X, y = datasets.labelled(kind, 240, width)
    assert_all_agree(spread(X, y), X, y, metric=metric)


@pytest.mark.parametrize("kind, metric", [("lattice", "manhattan"), ("low_rank", "cosine")])
def test_wide_chunks_rule_rows_out_with_their_own_tree(client, kind, metric):
    X, y = datasets.labelled(kind, 1500, 40, noise=0)
    X[::9] = X[1::9]
    ours = fpd.condense(*spread(X, y, 400), metric=metric)
    assert_same(ours, fp.condense(X, y, method="fcnn", metric=metric))


def test_ragged_empty_and_unknown_partitions(client):
    X, y = datasets.labelled("lattice", 300, 4)
    X = X.astype(np.uint8)
    rows = da.from_array(X, chunks=((0, 1, 200, 0, 99), (1, 3)))
    unknown = rows[rows[:, 0] > 0]
    assert_all_agree((unknown, da.from_array(y, chunks=77)), X, y)
    assert_same(fpd.condense(rows, y.tolist()), fp.condense(X, y, method="fcnn"))


def test_a_folder_of_parquet_files(client, tmp_path):
    X, y = datasets.labelled("duplicates", 400, 3)
    labels = np.array(["ash", "birch", "cedar"])[y]
    frame = pd.DataFrame(X, np.arange(400) % 7, list("abc")).assign(tree=labels)
    for part in range(4):
        frame[100 * part : 100 * part + 100].to_parquet(tmp_path / f"{part}.parquet")
    table = dd.read_parquet(tmp_path)
    assert_all_agree((table, "tree"), X, labels)
    ours = fpd.condense(table[list("abc")], table.tree.astype("category"), client=client)
    assert_same(ours, fp.condense(X, labels, method="fcnn"))


def test_rows_keep_their_labels_through_a_shuffle(client):
    frame = pd.DataFrame({"key": np.arange(600) % 5, "label": np.arange(600) // 7 % 2})
    frame["x"] = 10 * frame.label + np.linspace(0, 1, 600)
    table = dd.from_pandas(frame, npartitions=6).shuffle("key")
    assert len(fpd.condense(table[["x"]], table.label)) == 2


def test_options(client):
    X, y = datasets.labelled("lattice", 400, 5)
    y[[3, 390]] = 7, 8  # classes that editing spares
    options = {"edit": "wilson", "start": [5, 399, 200], "tolerance": 0.02}
    ours = fpd.condense(*spread(X, y), **options)
    assert_same(ours, fp.condense(X, y, method="fcnn", **options))
    assert ours.spared_classes == (7, 8)


def test_more_neighbours_than_a_chunk_has(client):
    X, y = datasets.labelled("lattice", 12, 2)
    assert_same(fpd.edit(*spread(X, y, 5), k=9), fp.edit(X, y, k=9))


def test_a_checkpoint_passes_between_cluster_and_machine(client, tmp_path):
    X, y = datasets.labelled("uniform", 500, 2)
    ours = fpd.condense(*spread(X, y), checkpoint=tmp_path / "job")
    saved = (tmp_path / "job").read_bytes()
    assert_same(fp.condense(X, y, method="fcnn", checkpoint=tmp_path / "job"), ours)
    assert (tmp_path / "job").read_bytes() == saved


@pytest.mark.parametrize(
    "job, phase", [("condense", "condensing"), ("condense", "averaging"), ("edit", "editing")]
)
def test_a_worker_is_killed_mid_run(client, many_chunks, job, phase):
    X, y = datasets.labelled("lattice", 300, 5)
    client.wait_for_workers(2)
    victims, reports = [min(client.run(os.getpid).values())], []

    def kill(name, done, total):
        reports.append(name)
        if victims and reports.count(phase) == 2:
            os.kill(victims.pop(), signal.SIGKILL)

    ours = getattr(fpd, job)(*spread(X, y), progress=kill)
    assert not victims
    assert_same(ours, fp.edit(X, y) if job == "edit" else fp.condense(X, y, method="fcnn"))


def test_only_candidates_come_back(client, monkeypatch):
    gather, sizes = client.gather, []

    def weigh(futures):
        answers = gather(futures)
        sizes.append(len(pickle.dumps(answers)))
        return answers

    monkeypatch.setattr(client, "gather", weigh)
    X = datasets.make("uniform", 20_000, 50) + np.arange(20_000)[:, None] % 3
    assert len(fpd.condense(*spread(X, np.arange(20_000) % 3, 3000))) == 3
    assert 0 < sum(sizes) < X.nbytes / 100


def test_bad_input_is_named(client):
    X, y = datasets.labelled("uniform", 400, 2)
    bad = X.copy()
    bad[[333, 150], 1] = np.nan
    frame = dd.from_pandas(pd.DataFrame({"a": X[:, 0], "b": y, "note": "x"}), npartitions=3)
    for given, message in (
        (spread(bad, y), "NaN at row 150, column 1"),
        (spread(X, y[1:]), "400 rows, but 399 labels"),
        (spread(X, 0 * y), "only one class"),
        (spread(X[:0], y[:0]), "no rows"),
        ((frame, "label"), "not a column"),
        ((frame, "b"), "must be numeric"),
        ((X, y), "must be a Dask array or DataFrame"),
    ):
        with pytest.raises((ValueError, TypeError), match=message):
            fpd.condense(*given)
    with pytest.raises(ValueError, match="choose from 'fcnn'"):
        fpd.condense(*spread(X, y), method="stolp")
