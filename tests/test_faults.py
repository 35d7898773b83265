"""Inputs on which other nearest-neighbour libraries go wrong."""

import os
import pickle
import signal
import threading

import datasets
import numpy as np
import pytest
import reference
from checks import ALGORITHMS, assert_knn, assert_same, indexes, narrow_and_wide, run_python

import fastproto as fp


def test_timestamps_keep_their_differences():
    for index, _ in indexes(1.7e9 + np.array([[0], [3], [10], [20]])):
        assert index.query([[1.7e9 + 9]], k=2)[0].tolist() == [[1, 6]]


def test_an_offset_in_one_column():
    X = datasets.make("uniform", 300, 16)
    X[:, 0] += 1.7e9
    assert_knn(X, None, [1, 5])


def test_batch_size_changes_nothing():
    X, Q = (100 + part.astype(np.float32) for part in datasets.split("uniform", 500, 60, 128))
    expected = reference.knn(X, Q, 5)
    for index, note in indexes(X):
        for batches in (1, 4, 60):
            found = [index.query(batch, k=5) for batch in np.split(Q, batches)]
            assert_same(map(np.vstack, zip(*found, strict=True)), expected, note)


def test_ties_go_by_row_number():
    assert_knn(datasets.make("lattice", 400, 3) - 1, None, [1, 10, 50], leaf_sizes=(None, 4))


@narrow_and_wide
@pytest.mark.parametrize("algorithm", ["auto", "ball_tree", "kd_tree"])
def test_two_repeated_values_cost_no_more_than_distinct_rows(algorithm, width):
    distinct = datasets.make("uniform", 30_000, width)
    repeated = distinct[np.arange(30_000) % 2]
    index = fp.Index(repeated, algorithm=algorithm)
    assert index.query(repeated[:2], k=3)[1].tolist() == [[0, 2, 4], [1, 3, 5]]
    usual = fp.Index(distinct, algorithm=algorithm).work(distinct[:50], k=3)
    work = index.work(repeated[:50], k=3)
    assert work.distances + work.screened <= usual.distances + usual.screened


@narrow_and_wide
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_changing_the_rows_after_the_build(metric, width):
    X, Q = datasets.split("uniform", 200, 10, width)
    expected = reference.knn(X, Q, 3, metric), reference.knn(X, None, 3, metric)
    built = list(indexes(X, metric))
    X[:] = np.nan
    for index, note in built:
        assert_same(index.query(Q, k=3), expected[0], note)
        assert_same(index.query(k=3), expected[1], note)


@narrow_and_wide
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_read_only_memory_maps(tmp_path, algorithm, width):
    joblib = pytest.importorskip("joblib")
    X = datasets.make("uniform", 200, width).astype(np.float32)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    index = fp.Index(mapped, algorithm=algorithm)
    joblib.dump(index, tmp_path / "index")
    twins = pickle.loads(pickle.dumps(index)), joblib.load(tmp_path / "index", mmap_mode="r")
    for twin in (index, *twins):
        assert_same(twin.query(mapped, k=2), reference.knn(X, X, 2))


FORK = """
import os, signal, datasets, fastproto as fp
index = fp.Index(datasets.make("uniform", 50_000, 3), n_jobs=2)
before = index.query(k=3)[1]
if os.fork() == 0:
    signal.alarm(120)
    os._exit(int((index.query(k=3)[1] != before).any()))
print(os.wait()[1])
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_query_in_a_forked_child():
    process = run_python("-c", FORK)
    assert process.stdout.strip() == "0", process.stderr


def test_ctrl_c_stops_a_search_and_spares_the_index():
    X = datasets.make("uniform", 30_000, 8)
    index, reports = fp.Index(X, algorithm="brute", n_jobs=2), []

    def interrupt(phase, done, total):
        reports.append((done < total, threading.current_thread()))
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        index.query(k=3, progress=interrupt)
    assert reports == [(True, threading.current_thread())]
    assert_same(index.query(X[:3], k=3), reference.knn(X, X[:3], 3))
