"""Streaming gives the in-memory result within its limit, and other jobs are refused in time."""

import errno
import os
import pickle
import re
import tempfile
import tracemalloc
from functools import partial

import datasets
import numpy as np
import pytest
import reference

import fastproto as fp
from fastproto import _memory
from fastproto._chunked import duplicates
from fastproto._progress import Crew
from fastproto._validation import check_bytes

METRICS = ["euclidean", "cosine", "manhattan", "chebyshev"]
EDITORS = ["holdout", "multiedit", "wilson", "repeated", "all_knn", "tomek"]


def assert_same(ours, theirs):
    for name in ("indices", "fate", "standing", "conflicts"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), name)
    assert repr(ours) == repr(theirs)
    assert ours.informativeness == theirs.informativeness


def streamed(X, y, limit, **options):
    phases = set()
    selection = fp.condense(
        X, y, method="fcnn", memory_limit=limit, progress=lambda p, *_: phases.add(p), **options
    )
    assert "checking" in phases, "it did not stream"
    return selection


def mapped(path, array, mode="r"):
    np.save(path, array)
    return np.load(path, mmap_mode=mode)


def peak_of(call):
    fp.condense([[0], [1]], [0, 1])  # a first call imports parts of NumPy
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", datasets.KINDS)
@pytest.mark.parametrize("width", [2, 14])
def test_streamed_fcnn_is_the_definition(kind, width):
    X, y = datasets.labelled(kind, 500, width)
    ours = streamed(X, y, 80_000)
    np.testing.assert_array_equal(ours.indices, reference.fcnn(X, y))
    assert_same(ours, fp.condense(X, y, method="fcnn"))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind, width", [("lattice", 6), ("clustered", 3), ("clustered", 40)])
def test_every_metric_with_deep_trees(metric, kind, width):
    X, y = datasets.labelled(kind, 2500, width, noise=0.01)
    ours = streamed(X, y, "400kB", metric=metric)
    assert_same(ours, fp.condense(X, y, method="fcnn", metric=metric))
    for kept in (ours, ours.indices[:20], np.arange(0, 2500, 2)):
        wrong = fp.verify(X, y, kept, metric=metric, memory_limit="200kB")
        np.testing.assert_array_equal(wrong, fp.verify(X, y, kept, metric=metric))


@pytest.mark.parametrize("dtype", ["f4", "f2", "u1", "i2", "i8", ">f8", "?"])
@pytest.mark.parametrize("order", "CF")
def test_any_mapped_type_and_layout(tmp_path, dtype, order):
    X, y = datasets.labelled("clustered", 800, 13)
    X = mapped(tmp_path / "X.npy", np.asarray(datasets.as_dtype(X, dtype), order=order))
    y = mapped(tmp_path / "y.npy", np.array(["ash", "birch", "cedar"])[y])
    assert_same(streamed(X, y, "150kB"), fp.condense(np.array(X), y, method="fcnn"))


def test_frames_and_lists_stream_too():
    pd = pytest.importorskip("pandas")
    X, y = datasets.labelled("uniform", 900, 3)
    expected = fp.condense(X, y, method="fcnn").indices
    index = np.arange(900)[::-1] / 2
    labels = pd.Series(np.array(list("abc"))[y], index, "category")
    for given in ((pd.DataFrame(X, index), labels), (X.tolist(), y.tolist()), (X, y[:, None])):
        np.testing.assert_array_equal(streamed(*given, 100_000).indices, expected)


def test_changes_to_a_copy_on_write_map_are_kept(tmp_path):
    X, y = datasets.labelled("uniform", 3000, 2)
    changed = mapped(tmp_path / "X.npy", np.zeros_like(X), "c")
    changed[:] = X
    assert_same(streamed(changed, y, 200_000), fp.condense(X, y, method="fcnn"))
    np.testing.assert_array_equal(changed, X)


def test_votes_are_counted_across_chunks():
    """Each chunk's own majority differs from the whole's, and a class is all conflicts."""
    X, y = datasets.labelled("uniform", 1000, 2)
    X[[0, 1, 400, 401, 402, 403, 700, 701, 999]] = 0.5
    y[[0, 1, 400, 401, 402, 403, 700, 701, 999]] = [0, 0, 9, 2, 2, 1, 1, 1, 9]
    X[[5, 900]] = [[0.0, 1e-150], [-0.0, 0.0]]
    ours = streamed(X, y, 60_000)
    assert_same(ours, fp.condense(X, y, method="fcnn"))
    assert (ours.standing[0], ours.standing[900], ours.lost_classes) == (403, 5, (9,))


def test_equal_hashes_do_not_make_rows_equal(monkeypatch):
    X, y = datasets.labelled("lattice", 600, 5)
    expected = fp.condense(X, y, method="fcnn")
    monkeypatch.setattr(duplicates, "hash_rows", lambda rows, _: np.zeros(len(rows), np.int64))
    assert_same(streamed(X, y, 60_000), expected)


def test_one_row_repeated_throughout():
    X, y = np.ones((2000, 2)), np.arange(2000) % 3
    assert_same(streamed(X, y, 60_000), fp.condense(X, y, method="fcnn"))


def test_options_stream_too():
    X, y = datasets.labelled("lattice", 1500, 6)
    for options in (
        {"tolerance": 0.1},
        {"start": np.arange(1499, 0, -37)},
        {"start": np.flatnonzero(y == 1)[:3]},
        {"start": []},
        {"edit": fp.edit(X, y, method="holdout"), "start": np.arange(0, 1500, 50)},
    ):
        assert_same(streamed(X, y, 300_000, **options), fp.condense(X, y, method="fcnn", **options))


def test_an_editor_that_fits_runs_before_streaming(tmp_path):
    X, y = datasets.labelled("low_rank", 2000, 200)
    ours = streamed(mapped(tmp_path / "X.npy", X), y, X.nbytes, edit="wilson")
    assert_same(ours, fp.condense(X, y, method="fcnn", edit="wilson"))


def test_a_streamed_selection_pickles():
    X, y = datasets.labelled("duplicates", 5000, 2)
    ours = streamed(X, y, 70_000)
    assert_same(pickle.loads(pickle.dumps(ours)), ours)


@pytest.mark.parametrize(
    "kind, rows, width, noise",
    [("uniform", 30_000, 2, 0.2), ("duplicates", 60_000, 1, 0.1), ("low_rank", 12_000, 96, 0)],
)
def test_streaming_stays_under_the_limit(tmp_path, kind, rows, width, noise):
    X, y = datasets.labelled(kind, rows, width, noise=noise)
    X, limit = mapped(tmp_path / "X.npy", X), 3_000_000
    ours, peak = peak_of(lambda: streamed(X, y, limit, n_jobs=2))
    assert peak <= limit
    wrong, peak = peak_of(lambda: fp.verify(X, y, ours, memory_limit=limit, n_jobs=2))
    assert peak <= limit
    np.testing.assert_array_equal(wrong, ours.conflicts)
    assert_same(ours, fp.condense(X, y, method="fcnn"))


def test_errors_name_the_row_in_the_whole():
    X, y = datasets.labelled("uniform", 1000, 2)
    bad, zero, gap, text = X.copy(), X.copy(), y.astype(float), X.astype(object)
    bad[[777, 950], 1], zero[888], gap[666], text[555, 1] = np.nan, 0, np.nan, "x"
    for rows, labels, message in (
        (bad, y, "NaN at row 777, column 1"),
        (zero, y, "row 888 of X is zero"),
        (X, gap, "missing label at row 666"),
        (text, y, "'x' at row 555, column 1"),
        (X, y[1:], "1000 rows, but 999 labels"),
        (X, 0 * y, "only one class"),
    ):
        with pytest.raises((ValueError, TypeError), match=message):
            streamed(rows, labels, 60_000, metric="cosine")


def test_a_full_temporary_folder_is_an_error_that_names_it(monkeypatch):
    if not os.path.exists("/dev/full"):
        pytest.skip("no /dev/full")
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: open("/dev/full", "r+b"))  # noqa: SIM115
    with pytest.raises(OSError, match="TMPDIR") as caught:
        streamed(*datasets.labelled("uniform", 1000, 2), 60_000)
    assert caught.value.errno == errno.ENOSPC


@pytest.mark.parametrize(
    "given, size",
    [(5, 5), (2e9, 2 * 10**9), ("2GB", 2 * 10**9), (" 1.5 mib", 3 * 2**19), ("64k", 64_000)],
)
def test_sizes(given, size):
    assert check_bytes("memory_limit", given) == size


@pytest.mark.parametrize("limit", [0, -1, True, "", "lots", "2 GBs", "1,5GB", np.nan, np.inf, [1]])
def test_bad_sizes(limit):
    with pytest.raises(ValueError, match="memory_limit must be"):
        fp.condense([[0], [1]], [0, 1], memory_limit=limit)


def jobs():
    for method in ("stolp", "hart"):
        yield pytest.param(lambda *a, m=method, **k: fp.condense(*a, method=m, **k), id=method)
    for method in EDITORS:
        yield pytest.param(lambda *a, m=method, **k: fp.edit(*a, method=m, **k), id=method)
    yield pytest.param(lambda *a, **k: fp.select(*a, 30, **k), id="select")


def assert_the_estimate_is_enough(job, X, y):
    with pytest.raises(MemoryError, match=r"memory_limit is 100 kB.*method='fcnn'") as caught:
        job(X, y, memory_limit="100kB")
    estimate = re.search(r"up to (.*?B)", str(caught.value))[1]
    _, peak = peak_of(lambda: job(X, y, memory_limit=estimate, n_jobs=2))
    assert peak <= check_bytes("estimate", estimate)


@pytest.mark.parametrize("job", list(jobs()))
def test_a_refusal_gives_a_limit_that_is_enough(job):
    assert_the_estimate_is_enough(job, *datasets.labelled("clustered", 8_000, 3))


def test_the_estimate_allows_for_the_centres_of_tiny_clusters():
    rng = np.random.default_rng(0)
    large, small, noise = (rng.standard_normal((count, 1024)) for count in (15, 210, 3150))
    X = large.repeat(210, axis=0) + small.repeat(15, axis=0) / 5 + noise / 25
    assert_the_estimate_is_enough(fp.edit, X.astype(np.float32), rng.integers(2, size=len(X)))


@pytest.mark.parametrize(("width", "k"), [(2, 50), (256, 7)])
@pytest.mark.parametrize("method", ["wilson", "repeated", "holdout"])
def test_an_editors_estimate_grows_with_k(method, width, k):
    X, y = datasets.labelled("uniform", 14_000, width, noise=0.01)
    assert_the_estimate_is_enough(partial(fp.edit, method=method, k=k), X.astype(np.float32), y)


def test_too_small_a_limit_for_streaming_is_refused():
    X, y = datasets.labelled("uniform", 1000, 2)
    with pytest.raises(MemoryError, match=r"needs at least (.*?B)") as caught:
        fp.condense(X, y, method="fcnn", memory_limit=100)
    assert len(streamed(X, y, re.search(r"at least (.*?B)", str(caught.value))[1]))


@pytest.fixture
def small_machine(monkeypatch):
    monkeypatch.setattr(_memory, "SURELY_FITS", 0)
    monkeypatch.setattr(_memory, "machine_bytes", lambda: 2_000_000)


def test_by_default_the_machine_is_the_limit(small_machine):
    X, y = datasets.labelled("uniform", 20_000, 200, noise=0)
    for job in (fp.condense, fp.edit):
        with pytest.raises(MemoryError, match="this machine or container has 2 MB"):
            job(X, y)
    assert len(streamed(X[:, :2], y, None, tolerance=0.5))


def test_a_job_that_fits_thanks_to_duplicates_is_not_refused(small_machine):
    X, y = datasets.labelled("uniform", 100, 200)
    X, y = np.tile(X, (200, 1)), np.tile(y, 200)
    selection, peak = peak_of(lambda: fp.condense(X, y, n_jobs=1))
    assert len(selection) <= 100 and peak <= 2_000_000


@pytest.mark.parametrize(
    "groups, files, expected",
    [
        ("0::/", {}, 9216),
        ("0::/", {"memory.max": "3000", "memory.swap.max": "0"}, 3000),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "2000"}, 3024),
        ("4:memory:/docker/x\n3:cpu:/", {"memory/memory.limit_in_bytes": "1000"}, 2024),
    ],
)
def test_a_containers_limit_is_read(tmp_path, groups, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    files |= {"proc/meminfo": "MemTotal:  8 kB\nSwapTotal:  1 kB\n", "proc/self/cgroup": groups}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert _memory.machine_bytes(tmp_path) == expected


@pytest.mark.parametrize("dtype", ["f4", "f2", "u1"])
def test_mapped_rows_past_32_bit_offsets_are_read_in_place(tmp_path, dtype):
    """Rows 32 MiB apart in a sparse file of 9 GiB: the later ones are past any 32-bit offset."""
    X, y = datasets.labelled("clustered", 288, 40)
    X = datasets.as_dtype(X, dtype)
    far = np.memmap(tmp_path / "X", dtype, "w+", shape=(len(X), 2**25 // X.itemsize))[:, :40]
    far[:] = X
    assert _memory.Table.of(far, "euclidean", Crew()).in_place
    calls = [lambda X, m=m: fp.condense(X, y, method=m) for m in ("stolp", "hart", "fcnn")]
    calls += [lambda X, m=m: fp.edit(X, y, method=m) for m in EDITORS]
    calls += [lambda X: fp.select(X, y, 20), lambda X: streamed(X, y, 40_000)]
    for call in calls:
        assert_same(call(far), call(X))
    np.testing.assert_array_equal(fp.verify(far, y, [0, 287]), fp.verify(X, y, [0, 287]))
    np.testing.assert_array_equal(fp.Index(far).query(k=3)[1], fp.Index(X).query(k=3)[1])


def test_sizes_past_the_limits_are_refused_at_once():
    for shape in ((2_000_000_001, 2), (2, 2**20 + 1)):
        X, y = np.broadcast_to(np.float32(1), shape), np.broadcast_to(0, shape[:1])
        with pytest.raises(ValueError, match="past the limit"):
            fp.condense(X, y, method="fcnn", memory_limit="1GB")
