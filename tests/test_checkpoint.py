"""However a job is stopped, the same call resumes it and gives the same result."""

import errno
import json
import signal
import subprocess
import sys

import datasets
import numpy as np
import pytest
from test_streaming import assert_same

import fastproto as fp
from fastproto import _allies, _checkpoint, _journal

JOBS = {
    "stolp": {},
    "stolp, all options": {"max_risk": 2, "edit": "wilson", "start": [7, 3], "tolerance": 0.001},
    "fcnn": {"method": "fcnn"},
    "fcnn, streamed": {"method": "fcnn", "memory_limit": "300kB"},
}
each_job = pytest.mark.parametrize("options", JOBS.values(), ids=JOBS)


@pytest.fixture(autouse=True)
def frequent_saves(monkeypatch):
    monkeypatch.setattr(_allies, "FIRST_STEP", 100)
    monkeypatch.setattr(_allies, "SMALL_CLASS_CELLS", 2**18)
    monkeypatch.setattr(_checkpoint, "SAVE_SECONDS", 0)


@pytest.fixture
def data():
    """With duplicates, conflicts, and classes of every size."""
    X, y = datasets.labelled("uniform", 2000, 2, noise=0.03)
    X[::10] = X[1::10]
    y[[4, 5, 6, 1004]] = 5, 5, 5, 6
    return X, y


@pytest.fixture
def path(tmp_path):
    return tmp_path / "job.checkpoint"


@each_job
def test_any_beginning_of_the_file_resumes(data, path, options):
    """The file only grows, so these are all that a kill can leave."""
    expected = fp.condense(*data, **options)
    assert_same(fp.condense(*data, checkpoint=path, **options), expected)
    whole = path.read_bytes()
    header = whole.index(b"}\n") + 2
    for size in [0, *np.linspace(header, len(whole), 7).astype(int), len(whole) - 100]:
        path.write_bytes(whole[:size])
        assert_same(fp.condense(*data, checkpoint=str(path), **options), expected)
    assert [file.name for file in path.parent.iterdir()] == [path.name]


@pytest.mark.parametrize("metric, width", [("cosine", 40), ("manhattan", 14), ("chebyshev", 3)])
def test_other_trees_and_metrics(path, metric, width):
    X, y = datasets.labelled("clustered", 1500, width)
    expected = fp.condense(X, y, metric=metric)
    assert_same(fp.condense(X, y, metric=metric, checkpoint=path), expected)
    path.write_bytes(path.read_bytes()[:25_000])
    assert_same(fp.condense(X, y, metric=metric, checkpoint=path, n_jobs=1), expected)


KILLED = """
import json, os, signal, sys
import numpy as np, fastproto as fp

folder, phase, options = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])

def kill(name, done, total):
    if name == phase and 2 * done > total:
        os.kill(os.getpid(), signal.SIGKILL)

X, y = np.load(folder + "/X.npy", mmap_mode="r"), np.load(folder + "/y.npy")
fp.condense(X, y, checkpoint=folder + "/job.checkpoint", progress=kill, **options)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGKILL")
@pytest.mark.parametrize(
    "options, phases",
    [
        ({}, ["finding allies", "finding enemies", "condensing"]),
        ({"method": "fcnn", "memory_limit": "2MB"}, ["condensing"]),
    ],
)
def test_kill_9(path, options, phases):
    X, y = datasets.checkerboard(20_000)
    np.save(path.parent / "X.npy", X)
    np.save(path.parent / "y.npy", y)
    size = 0
    for phase in phases:
        command = [sys.executable, "-c", KILLED, path.parent, phase, json.dumps(options)]
        assert subprocess.run(command).returncode == -signal.SIGKILL
        assert path.stat().st_size > size
        size = path.stat().st_size
    assert_same(fp.condense(X, y, checkpoint=path, **options), fp.condense(X, y, **options))


def test_saved_risks_are_not_searched_for_again(data, path, monkeypatch):
    searched, search = [], _allies.search_nearest

    def counting(tree, queries, *args, **options):
        searched.append(len(queries))
        return search(tree, queries, *args, **options)

    def interrupt(phase, done, total):
        if phase == "finding enemies" and done > 500:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fp.condense(*data, checkpoint=path, progress=interrupt)
    monkeypatch.setattr(_allies, "search_nearest", counting)
    fp.condense(*data, checkpoint=path)
    assert 0 < sum(searched) <= 1800 - 300


@each_job
def test_a_finished_job_adds_nothing(data, path, options):
    fp.condense(*data, checkpoint=path, **options)
    saved = path.read_bytes()
    fp.condense(*data, checkpoint=path, **options | {"memory_limit": None, "n_jobs": 1})
    assert path.read_bytes() == saved


@pytest.mark.parametrize("limit", [None, "300kB"])
def test_other_data_or_options_are_refused(data, path, limit):
    X, y = data
    fp.condense(X, y, method="fcnn", checkpoint=path)
    saved, nudged, relabelled, swap = path.read_bytes(), X.copy(), y.copy(), np.arange(len(X))
    nudged[1234, 1], relabelled[1999] = np.nextafter(X[1234, 1], 2), (y[1999] + 1) % 3
    twins = np.flatnonzero(y == 1)[-2:]
    swap[twins] = twins[::-1]
    job = {"method": "fcnn", "checkpoint": path, "memory_limit": limit}
    for other in ((nudged, y), (X, relabelled), (X, y + 1), (X[swap], y), (X[:-1], y[:-1])):
        with pytest.raises(ValueError, match="was made from other data"):
            fp.condense(*other, **job)
    for name, value in {"metric": "manhattan", "tolerance": 0.1, "start": [1]}.items():
        with pytest.raises(ValueError, match=f"other options .{name}="):
            fp.condense(X, y, **job | {name: value})
    with pytest.raises(ValueError, match="method='fcnn', not 'stolp'"):
        fp.condense(X, y, checkpoint=path)
    assert path.read_bytes() == saved


def test_other_files_are_left_alone(data, path):
    fp.condense(*data, checkpoint=path)
    newer = path.read_bytes().replace(b'"version": 1', b'"version": 2')
    for content, message in ((b"my notes", "not a fastproto checkpoint"), (newer, "version 2")):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            fp.condense(*data, checkpoint=path)
        assert path.read_bytes() == content
    with pytest.raises(FileNotFoundError, match=r"checkpoint.*missing"):
        fp.condense(*data, checkpoint=path.parent / "missing" / "job")
    with pytest.raises(ValueError, match="'stolp' or 'fcnn'"):
        fp.condense(*data, method="hart", checkpoint=path)


def test_damage_is_refused_or_redone(data, path):
    X, y = data[0][:300], data[1][:300]
    expected, rng = fp.condense(X, y, checkpoint=path), np.random.default_rng(0)
    whole, resumed = path.read_bytes(), 0
    for _ in range(60):
        at = int(len(whole) * rng.random() ** 3)
        path.write_bytes(whole[:at] + rng.bytes(rng.integers(3)) + whole[at + rng.integers(3) :])
        try:
            selection = fp.condense(X, y, checkpoint=path)
        except ValueError as error:
            assert str(path) in str(error)
        else:
            assert_same(selection, expected)
            resumed += 1
    assert 0 < resumed < 60


@each_job
def test_a_full_disk_loses_nothing_saved(data, path, options):
    resource = pytest.importorskip("resource")
    expected = fp.condense(*data, checkpoint=path, **options)
    whole, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    path.unlink()
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) // 2, limits[1]))
    try:
        with pytest.raises(OSError, match="cannot write the checkpoint") as caught:
            fp.condense(*data, checkpoint=path, **options | {"memory_limit": None})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.errno == errno.EFBIG
    assert path.stat().st_size == len(whole) // 2
    assert_same(fp.condense(*data, checkpoint=path, **options), expected)


def test_records_saved_twice_count_once(data, path):
    expected = fp.condense(*data, checkpoint=path)
    whole = path.read_bytes()
    path.write_bytes(whole + whole[whole.index(b"}\n", len(_journal.MAGIC)) + 2 :])
    assert_same(fp.condense(*data, checkpoint=path), expected)
