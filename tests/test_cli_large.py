"""Checkpoints, memory limits and Dask, from the command line."""

from pathlib import Path

import datasets
import numpy as np
import pytest
from cli_runner import changed, read, write

import fastproto as fp

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")


def write_folder(X, y, parts=12):
    Path("parts").mkdir()
    for part, rows in enumerate([*np.array_split(np.arange(len(X)), parts), np.arange(0)]):
        vectors = pa.array(X[rows, 1:].tolist(), pa.list_(pa.float64()))
        table = pa.table({"id": rows, "x": X[rows, 0], "rest": vectors, "kind": y[rows]})
        pq.write_table(table, f"parts/part.{part}.parquet")


@pytest.mark.parametrize("method", ["stolp", "fcnn"])
def test_a_stopped_run_resumes_from_its_checkpoint(cli, monkeypatch, method):
    def stop(*arguments):
        raise KeyboardInterrupt

    words = f"t.csv --label kind --method {method}"
    with monkeypatch.context() as patch:
        patch.setattr("fastproto.cli.writing.write_rows", stop)
        assert cli.run(f"condense {words} --checkpoint run.ckpt -o rows.npy")[0] == 130
    assert cli.kept(f"{words} --checkpoint run.ckpt") == cli.kept(words)
    assert "run.ckpt" in cli.error(f"condense {words} --checkpoint run.ckpt --scale minmax")
    write("t.csv", changed(3, "x", "0.5"))
    assert "run.ckpt" in cli.error(f"condense {words} --checkpoint run.ckpt")


def test_fcnn_and_verify_stream_under_a_limit(cli, monkeypatch):
    X, y = datasets.labelled("duplicates", 6000, 3)
    write_folder(X, y)
    seen, condense = [], fp.condense
    monkeypatch.setattr(fp, "condense", lambda X, y, **o: seen.append(X) or condense(X, y, **o))
    limited = "parts --label kind --memory-limit 500kB"
    kept = cli.kept(f"{limited} --method fcnn --model m.npz")
    assert isinstance(seen[0], np.memmap)
    selection = condense(X, y, method="fcnn")
    assert kept == selection.indices.tolist()
    facts = cli(f"verify {limited} rows.npy")
    assert facts["misclassified"] == facts["conflicts"] == len(selection.conflicts) > 0
    assert "--memory-limit" in cli.error(f"condense {limited}")
    assert "cannot stream" in cli.error(f"condense {limited} --method fcnn --audit a.csv")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("condense t.csv --memory-limit lots", "2GB"),
        ("condense t.csv --checkpoint t.csv", "write over the input"),
        ("condense t.csv --checkpoint c --method hart", "stolp or fcnn"),
        ("condense t.csv --scheduler unused", "Parquet"),
        ("condense . --scheduler unused --method stolp", "must be fcnn"),
        ("edit . --scheduler unused --method tomek", "must be wilson"),
        ("condense . --scheduler unused --report r.html", "one machine"),
    ],
)
def test_options_that_do_not_go_together(cli, monkeypatch, words, message):
    monkeypatch.setattr("fastproto.cli.jobs.ExitStack", None)  # refused before any connection
    assert message in cli.error(f"{words} --label kind")


@pytest.fixture(scope="module")
def scheduler():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield f"--scheduler {cluster.scheduler_address}"


@pytest.mark.parametrize(
    ("command", "locally"),
    [
        ("condense", "--method fcnn"),
        ("condense --edit wilson --scale standard --checkpoint c", "--method fcnn"),
        ("edit -k 5 --metric cosine", ""),
    ],
)
def test_a_cluster_gives_one_machines_result(cli, scheduler, command, locally):
    X, y = datasets.labelled("clustered", 600, 3)
    X[500:520], X[77, 1] = X[:20], np.nan
    write_folder(X, y)
    words = f"{command} parts --label kind --drop-incomplete"
    remote = cli(f"{words} {scheduler} -o remote.csv --model remote.npz")
    Path("c").unlink(missing_ok=True)
    local = cli(f"{words} {locally} -o local.csv --model local.npz")
    assert read("remote.csv") == read("local.csv")
    assert remote | {"seconds": 0, "written": 0} == local | {"seconds": 0, "written": 0}
    assert np.array_equal(*(fp.Model.load(f"{one}.npz").prototypes for one in ("remote", "local")))


def test_verify_on_a_cluster(cli, scheduler):
    X, y = datasets.labelled("duplicates", 600, 3)
    write_folder(X, y)
    conflicts = cli("condense parts --label kind -o kept.parquet")["conflicts"]
    facts = cli(f"verify parts kept.parquet --label kind {scheduler}")
    assert facts["misclassified"] == facts["conflicts"] == conflicts > 0


def test_a_bad_cell_on_a_cluster_is_named(cli, scheduler):
    X, y = datasets.labelled("clustered", 600, 3)
    X[333, 0] = np.inf
    write_folder(X, y)
    assert "row 333, column 'x'" in cli.error(f"condense parts --label kind {scheduler}")
