"""Fixtures for the real data sets, which lie beside the checkout and are skipped without it."""

import functools
import json
import signal
from pathlib import Path

import cli_runner
import numpy as np
import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def data_file(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in {DATA}")
    return DATA / name


@pytest.fixture(scope="session")
def real_data():
    """`real_data("banana")` gives read-only (X, y), in the types they are stored in."""

    @functools.cache
    def load(name):
        with np.load(data_file(f"{name}.npz")) as arrays:
            X, y = arrays["X"], arrays["y"]
        X.flags.writeable = y.flags.writeable = False
        return X, y

    return load


@pytest.fixture(scope="session")
def expected():
    """Known answers, as `expected["banana"]["condense stolp"]`; see `reference.summary`."""
    return json.loads(data_file("expected.json").read_text())


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder that holds `cli_runner`'s table as t.csv."""
    pytest.importorskip("click")
    pytest.importorskip("duckdb")
    monkeypatch.chdir(tmp_path)
    cli_runner.write("t.csv", cli_runner.TEXT)
    return cli_runner.Runner(capsys)


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_is_heeded():
    """A shell starts background jobs with SIGINT ignored, and child processes inherit that."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)
