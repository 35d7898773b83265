"""The whole command, from starting Python, against the work that it cannot avoid."""

from functools import partial

import datasets
import numpy as np
import pytest
import racing
from processes import command

import fastproto as fp

duckdb = pytest.importorskip("duckdb")


def test_help(figure):
    figure(racing.best_time(lambda: command("--help")), unit="s", at_most=0.3)


CASES = [
    ("condense", "csv", 2),
    ("condense", "csv", 16),
    ("condense", "parquet", 2),
    ("condense", "parquet", 16),
    ("condense", "parquet", 64),
    ("edit", "csv", 2),
    ("edit", "parquet", 2),
    ("predict", "csv", 16),
    ("predict", "parquet", 16),
    ("predict", "parquet", 64),
    ("predict", "csv", 64),
    ("select", "csv", 2),
    ("select", "parquet", 2),
    ("verify", "csv", 16),
    ("verify", "parquet", 16),
    ("verify", "parquet", 64),
]


@pytest.mark.parametrize(("job", "extension", "width"), CASES)
def test_million_rows(figure, scaled, tmp_path, pytestconfig, job, extension, width):
    """The command's time over its allowance: the library call + 1.5 x DuckDB's read + 1 s."""
    as_list = width == 64
    generator, rows = np.random.default_rng(0), scaled(1_000_000)
    if width == 2:
        X, y = datasets.checkerboard(rows)
    else:  # separate clusters, so that a long library call hides nothing
        y = generator.integers(5, size=rows)
        X = generator.normal(size=(rows, width)) + 10 * generator.normal(size=(5, width))[y]
    X = X.astype(np.float32) if as_list else X.round(6)
    method = "stolp" if width == 2 else "fcnn"
    columns = {f"x{at}": np.ascontiguousarray(X[:, at]) for at in range(width)}
    fields = f"[{', '.join(columns)}] AS vector" if as_list else ", ".join(columns)
    data, kept = tmp_path / f"data.{extension}", tmp_path / f"kept.{extension}"
    with duckdb.connect() as database:
        database.register("source", {**columns, "y": y})
        database.execute(f"COPY (SELECT {fields}, 'class ' || y AS label FROM source) TO '{data}'")

    def read(path):
        with duckdb.connect() as database:
            return database.execute(f"FROM '{path}'").fetchnumpy()

    words = [job, data, "--label=label", "-o", kept]
    if job == "condense":
        words, call = [*words, "--method", method], partial(fp.condense, X, y, method=method)
    elif job == "edit":
        call = partial(fp.edit, X, y)
    elif job == "select":
        words, call = [*words, "--size=200"], partial(fp.select, X, y, 200)
    elif job == "verify":
        command("condense", *words[1:], "--method", method)
        words = [job, data, kept, "--label=label", "-o", tmp_path / "wrong.npy"]
        call = partial(fp.verify, X, y, fp.condense(X, y, method=method))
    else:
        saved = tmp_path / "model.npz"
        command("condense", data, "--label=label", "--method", method, "--model", saved)
        words, call = [job, saved, data, "-o", kept], partial(fp.Model.load(saved).predict, X)
    turns = (lambda: command(*words), call, lambda: read(data))
    rounds = [[racing.timed(turn)[0] for turn in turns] for _ in range(pytestconfig.option.rounds)]
    whole, library, reading = np.min(rounds, axis=0)
    written = read(kept)
    if job == "predict":
        assert written["predicted"].tolist() == call().tolist()
    elif job == "verify":
        assert np.load(words[-1]).tolist() == call().tolist()
    else:
        first = np.stack(written["vector"])[:, 0] if as_list else written["x0"]
        assert first.tolist() == X[call().indices, 0].tolist()
    detail = f"command {whole:.2f} s; library {library:.2f} s; read {reading:.2f} s"
    figure(whole / (library + 1.5 * reading + 1), at_most=1, detail=detail)
