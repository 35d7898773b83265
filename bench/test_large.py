"""Large data: growth with size, memory, streaming, and Dask."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import datasets
import numpy as np
import pytest
import racing
from local_cluster import two_workers

import fastproto as fp

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")


@pytest.fixture
def measure(tmp_path):
    """`measure(X, y)` saves the data, and gives a function that runs a job on it."""
    environment = os.environ | {"PYTHONPATH": str(Path(fp.__file__).parents[1])}

    def run(method, **options):
        job = json.dumps({"folder": str(tmp_path), "method": method, **options})
        command = [sys.executable, Path(__file__).with_name("measured_job.py"), job]
        return SimpleNamespace(**json.loads(subprocess.check_output(command, env=environment)))

    def save(X, y):
        np.save(tmp_path / "X.npy", X)
        np.save(tmp_path / "y.npy", y)
        return run

    yield save
    shutil.rmtree(tmp_path)


def separable(rows, columns=128, classes=10):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    X = rng.standard_normal((rows, columns), np.float32)
    X += rng.standard_normal((classes, columns), np.float32)[y]
    return X, y


def summary(job, rows):
    return f"{racing.duration(job.seconds)}, {job.resident / rows:.0f} B a row, kept {job.kept:,}"


@pytest.mark.parametrize("method", ["stolp", "fcnn", "wilson"])
def test_ten_times_the_rows(method, measure, figure, scaled):
    rows = scaled(1_000_000)
    run = measure(*datasets.checkerboard(rows))
    small = min((run(method) for _ in range(3)), key=lambda job: job.seconds)
    large = measure(*datasets.checkerboard(10 * rows))(method)
    detail = f"{summary(small, rows)}; {summary(large, 10 * rows)}"
    figure(large.seconds / small.seconds, "time", at_most=15, detail=detail)
    figure(large.resident / (10 * rows), "memory a row, with the data", unit="B", at_most=148)


@pytest.mark.parametrize("method", ["stolp", "fcnn", "hart", "wilson"])
def test_columns_and_prototypes(method, measure, figure, scaled):
    """Wrong labels are what make prototypes many."""
    rows = scaled(100_000)
    for columns, noise in ((2, 0), (2, 0.2), (16, 0), (128, 0), (128, 0.2)):
        X, y = separable(rows, columns) if columns > 2 else datasets.checkerboard(rows)
        wrong = np.random.default_rng(1).random(rows) < noise
        job = measure(X, np.where(wrong, np.roll(y, 1), y))(method)
        label = f"{columns} columns, {noise:.0%} relabelled"
        figure(job.seconds, label, unit="s", detail=summary(job, rows))


@pytest.mark.parametrize("method, name", [("fcnn", "clusters"), ("stolp", "fashion")])
def test_allocated_beside_mapped_data(method, name, measure, figure, dataset, scaled):
    X, y = separable(scaled(1_000_000)) if name == "clusters" else dataset(name)
    job = measure(X, y)(method, mapped=True, traced=True)
    detail = f"{job.allocated / 1e6:.0f} MB beside {X.nbytes / 1e6:.0f} MB"
    figure(job.allocated / X.nbytes, at_most=0.5, detail=detail)


@pytest.mark.parametrize("name", ["clusters", "checkerboard"])
def test_streaming_a_file_four_times_the_limit(name, measure, figure, scaled):
    make, rows = (
        (separable, 1_000_000) if name == "clusters" else (datasets.checkerboard, 5_000_000)
    )
    X, y = make(scaled(rows))
    run, limit = measure(X, y), max(X.nbytes // 4, 10**6)
    whole, streamed = run("fcnn"), run("fcnn", mapped=True, memory_limit=limit)
    assert streamed.checksum == whole.checksum
    detail = f"{streamed.resident / 1e6:.0f} MB resident, of {limit / 1e6:.0f} MB"
    figure(streamed.resident / limit, "memory over limit", at_most=1, detail=detail)
    detail = f"{racing.duration(streamed.seconds)}; in memory {racing.duration(whole.seconds)}"
    figure(streamed.seconds / whole.seconds, "time over in-memory", detail=detail)


@pytest.mark.parametrize("method", ["stolp", "fcnn"])
def test_checkpointing(method, race, dataset, tmp_path):
    X, y = dataset("checkerboard")

    def saving():
        (tmp_path / "job").unlink(missing_ok=True)
        return fp.condense(X, y, method=method, checkpoint=tmp_path / "job").indices

    race(
        saving, {"without": lambda: fp.condense(X, y, method=method).indices}, check=np.array_equal
    )


@pytest.fixture(scope="module")
def client():
    with two_workers() as client:
        yield client


@pytest.mark.parametrize("name", ["overlapping", "checkerboard"])
def test_dask_against_two_threads(name, client, figure, scaled, monkeypatch):
    """Each runs once, as the target is for a job of 30 s or more."""
    import dask.array as da

    import fastproto.dask

    if name == "overlapping":
        X, y = datasets.labelled("uniform", scaled(440_000), 128, noise=0.05)
        X = X.astype(np.float32)
    else:
        X, y = datasets.checkerboard(scaled(2_500_000))
    local, expected = racing.timed(lambda: fp.condense(X, y, method="fcnn", n_jobs=2))
    spread = [
        da.concatenate(
            [
                da.from_delayed(client.scatter(part), part.shape, part.dtype)
                for part in np.array_split(array, 8)
            ]
        )
        for array in (X, y)
    ]
    gather, received, rounds = client.gather, [0], []

    def weigh(futures):
        answers = gather(futures)
        buffers = []
        received[0] += len(pickle.dumps(answers, 5, buffer_callback=buffers.append))
        received[0] += sum(buffer.raw().nbytes for buffer in buffers)
        return answers

    def count(phase, _done, _total):
        if phase == "condensing":
            rounds.append(received[0])

    monkeypatch.setattr(client, "gather", weigh)
    seconds, ours = racing.timed(lambda: fastproto.dask.condense(*spread, progress=count))
    np.testing.assert_array_equal(ours.indices, expected.indices)
    detail = f"{racing.duration(seconds)}; local {racing.duration(local)}; {len(rounds)} rounds"
    figure(seconds / local, "time over local", at_most=2 if local >= 30 else None, detail=detail)
    traffic = rounds[-1] - rounds[0]
    detail = f"{traffic / len(rounds) / 1e3:.1f} kB a round; {len(ours):,} prototypes"
    figure(traffic / len(ours), "back to the client, a prototype", unit="B", detail=detail)
