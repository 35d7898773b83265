"""The first cells of the grid's sample again, through the drop-ins and the command line."""

from functools import partial
from pathlib import Path

import grid
import numpy as np
import peers
import pytest
from processes import command, python
from searchers import POWERS
from threadpoolctl import threadpool_limits

import fastproto as fp
import fastproto.scipy
import fastproto.sklearn

SUITS = {
    "test_nearest_neighbors": lambda cell: True,
    "test_scipy_tree": lambda cell: cell.metric in POWERS,
    "test_command": lambda cell: cell.search == "knn",
}


def pytest_generate_tests(metafunc):
    count = max(1, metafunc.config.option.cells // 4)
    grid.sample(metafunc, count, SUITS[metafunc.function.__name__])


@pytest.fixture
def search(cell, scaled, pytestconfig):
    return grid.Search(cell, scaled, pytestconfig)


def race_drop_in(race, search, ours):
    """`ours` gives each query's hits, or the distances to its neighbours."""
    exact, answer = search.exact_answer(), ours()
    if search.r:
        assert list(map(len, answer)) == np.diff(exact.indptr).tolist()
    else:
        distances = answer.reshape(len(exact[0]), -1)[:, -search.cell.k :]
        np.testing.assert_array_equal(distances, exact[0].astype(distances.dtype))
    search.race(race, ours, exact)


def test_nearest_neighbors(race, search, cell):
    def build():
        options = {"n_neighbors": cell.k, "metric": cell.metric, "n_jobs": search.threads}
        return fastproto.sklearn.NearestNeighbors(**options).fit(search.X)

    def ask(fitted, Q):
        return (fitted.radius_neighbors(Q, search.r) if search.r else fitted.kneighbors(Q))[0]

    race_drop_in(race, search, partial(search.job(build, ask), search.Q))


def test_scipy_tree(race, search, cell):
    options = {"p": POWERS[cell.metric], "workers": search.threads}

    def ask(tree, Q):
        if search.r:
            return tree.query_ball_point(Q, search.r, **options)
        return tree.query(Q, search.k_with_self, **options)[0]

    job = search.job(partial(fastproto.scipy.KDTree, search.X), ask)
    race_drop_in(race, search, partial(job, search.X if search.Q is None else search.Q))


def test_command(race, search, cell, tmp_path):
    """`edit` where every row is a query, and otherwise `predict` with every row in the model."""
    pytest.importorskip("duckdb")
    X, Q, output = search.X, search.Q, tmp_path / "ours.npy"
    y = np.random.default_rng(0).integers(2, size=len(X))
    arrays = {"y": y, "peer_X": search.peer_rows, "data": X}
    if Q is None:
        words = ["edit", tmp_path / "data.npy", "--labels", tmp_path / "y.npy", "-k", cell.k]
        words += ["--metric", cell.metric]
        expected = fp.edit(X, y, k=cell.k, metric=cell.metric).indices
    else:
        model = fp.Model(X, y, np.arange(len(X)), k=cell.k, metric=cell.metric)
        model.save(tmp_path / "model.npz")
        words = ["predict", tmp_path / "model.npz", tmp_path / "data.npy"]
        arrays |= {"data": Q, "peer_Q": search.peer_queries}
        expected = model.predict(Q)
    for name, array in arrays.items():
        np.save(tmp_path / f"{name}.npy", array)

    def ours():
        command(*words, "-o", output, "--jobs", search.threads)
        return np.load(output)

    def script(peer):
        job = [words[0], tmp_path, peer.module, peer.adapter.__name__, cell.metric, cell.k]
        limits = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(search.threads))
        path = Path(__file__).with_name("peer_script.py")
        python(path, *job, search.threads, **limits, **peers.blas_variables())
        return np.load(tmp_path / "theirs.npy")

    agreement = []

    def check(answer, theirs):
        np.testing.assert_array_equal(answer, expected)
        wrong = len(np.setxor1d(answer, theirs)) if Q is None else np.sum(answer != theirs)
        agreement.append(1 - wrong / len(search.peer_queries))

    with threadpool_limits(search.threads):
        # A quick import can make up for a slow search, so a peer gets two seconds' grace.
        hopeful = search.peer_jobs(grace=2)
    scripts = {
        name: partial(script, peer) for name, peer in search.peers.items() if name in hopeful
    }
    result = race(ours, scripts, check=check, target=2)
    result.update(cell._asdict(), agreement=dict(zip(scripts, agreement, strict=True)))
