"""The options and fixtures that every benchmark shares: `race`, `figure`, `dataset`, `scaled`."""

import functools
import os
from pathlib import Path

import datasets
import numpy as np
import pytest
import racing

FIGURES = pytest.StashKey[list]()

# For each real set, a generated stand-in of its shape: kind, rows, columns, classes.
STAND_INS = {
    "banana": ("clustered", 5_300, 2, 2),
    "cities": ("clustered", 234_908, 2, 246),
    "shuttle": ("heavy_tailed", 58_000, 9, 7),
    "magic": ("low_rank", 19_020, 10, 2),
    "letter": ("clustered", 20_000, 16, 26),
    "satimage": ("low_rank", 6_435, 36, 6),
    "packages": ("clustered", 63_611, 384, 58),
    "fashion": ("low_rank", 70_000, 784, 10),
}


def pytest_addoption(parser):
    add = parser.getgroup("fastproto").addoption
    add("--data", type=Path, metavar="FOLDER", help="real .npz sets (default: generated data)")
    add("--scale", type=float, default=1.0, help="use this fraction of the rows, for a quick try")
    add("--rounds", type=int, default=3, help="timed repeats of each contender")
    add("--peers", metavar="A,B", help="race only these search libraries")
    add("--cells", type=int, default=40, help="how many cells of the grid to sample")
    add("--seed", type=int, default=0, help="which sample of the grid")


def pytest_configure(config):
    config.stash[FIGURES] = []
    config.option.benchmark_quiet = True  # its table has our times alone; ours has the ratios


def pytest_terminal_summary(terminalreporter, config):
    if not config.stash[FIGURES]:
        return
    source = "real data" if config.option.data else "generated stand-ins for the real data"
    terminalreporter.section(f"ratios on {source}, scale {config.option.scale:g}")
    for line in racing.table(config.stash[FIGURES]):
        terminalreporter.line(line)
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        if name in os.environ:
            terminalreporter.line(f"{name} is set, which can slow the peers.", yellow=True)


@pytest.fixture(scope="session")
def scaled(pytestconfig):
    """`scaled(1_000_000)` is that many rows, or fewer under --scale."""
    return lambda rows: max(round(rows * pytestconfig.option.scale), min(rows, 500))


@pytest.fixture(scope="session")
def dataset(pytestconfig, scaled):
    """`dataset(name, rows=None, stored=False)` gives (X, y), or a seeded sample of `rows` of them.

    X is float32 for the two wide sets and float64 for the rest, unless `stored` asks for the
    file's own type. "checkerboard" has a million rows, and is always generated.
    """

    @functools.lru_cache(maxsize=2)
    def read(name):
        if name == "checkerboard":
            return datasets.checkerboard(1_000_000)
        if pytestconfig.option.data is None:
            kind, rows, columns, classes = STAND_INS[name]
            return datasets.labelled(kind, scaled(rows), columns, classes, noise=0.02)
        with np.load(pytestconfig.option.data / f"{name}.npz") as arrays:
            return arrays["X"], arrays["y"]

    def load(name, rows=None, stored=False):
        X, y = read(name)
        rows = scaled(rows or (STAND_INS[name][1] if name in STAND_INS else len(X)))
        sample = np.sort(np.random.default_rng(0).permutation(len(X))[:rows])
        dtype = X.dtype if stored else np.float32 if X.shape[1] > 100 else np.float64
        return np.ascontiguousarray(X[sample], dtype=dtype), y[sample]

    return load


def group_of(node):
    return f"{node.path.stem.removeprefix('test_')}: {node.originalname.removeprefix('test_')}"


@pytest.fixture
def figure(request):
    """`figure(value, label="", unit="x", at_least=, at_most=, detail=)` adds a line to the table.

    A missed target is marked there. Only a wrong answer fails a benchmark.
    """
    node = request.node
    case = node.callspec.id if hasattr(node, "callspec") else ""

    def add(value, label="", **fields):
        line = racing.Figure(group_of(node), f"{case} {label}".strip(), float(value), **fields)
        request.config.stash[FIGURES].append(line)
        return line

    return add


@pytest.fixture
def race(benchmark, figure, pytestconfig, request):
    """`race(ours, {"peer": call, ...}, check=, target=)`, once a test; calls take no arguments.

    `check(our_answer, their_answer)` asserts, or returns False, before anything is repeated. The
    ratio is the fastest peer's time over ours, and `target` is the least that we want. Returns
    what --benchmark-json records as `extra_info`: `ratio`, `seconds`, `peers` and `fastest`.
    """

    def run(ours, peers, *, check=None, target=None, rounds=None):
        if not peers:
            pytest.skip("no peer for this job is installed")
        benchmark.group = group_of(request.node)
        seconds, rivals = racing.run(
            benchmark, ours, peers, check, rounds or pytestconfig.option.rounds
        )
        fastest = min(rivals, key=rivals.get)
        detail = f"{racing.duration(seconds)}; {fastest} {racing.duration(rivals[fastest])}"
        line = figure(rivals[fastest] / seconds, at_least=target, detail=detail, is_race=True)
        benchmark.extra_info.update(
            ratio=line.value, target=target, seconds=seconds, peers=rivals, fastest=fastest
        )
        return benchmark.extra_info

    return run
