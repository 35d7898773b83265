"""The runner behind the `cli` fixture, and the small table that the command line's tests share."""

import csv
import json
from pathlib import Path

import numpy as np

from fastproto.cli import main

HEADER = ["name", "zip", "x", "y", "kind"]
_generator = np.random.default_rng(0)
X = (_generator.normal(size=(60, 2)) * 900).round(2)
Y = np.array(["north", "NA", "south"])[(X[:, 0] > 0).astype(int) + (X[:, 1] > 300)]
ROWS = [
    [f"Town {chr(65 + at % 26)}é", f"{at * 37:05}", repr(a), repr(b), label]
    for at, ((a, b), label) in enumerate(zip(X.tolist(), Y.tolist(), strict=True))
]


def as_text(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


TEXT = as_text([HEADER, *ROWS])


def write(name, text, encoding="utf-8"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
    return name


def changed(row, column, cell):
    """The table's text with one cell replaced."""
    rows = [list(one) for one in ROWS]
    rows[row][HEADER.index(column)] = cell
    return as_text([HEADER, *rows])


def read(name, delimiter=","):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


class Runner:
    """Takes a command's words as one string, and any with spaces in them as more arguments."""

    def __init__(self, capsys):
        self.capsys = capsys

    def run(self, words, *more):
        status = main([*words.split(), *map(str, more)])
        return (status, *self.capsys.readouterr())

    def __call__(self, words, *more, status=0):
        """The JSON summary of a run that prints nothing else."""
        actual, out, err = self.run(words, *more, "--json")
        assert (actual, err) == (status, "")
        return json.loads(out)

    def kept(self, words, *more):
        self(f"condense -o rows.npy {words}", *more)
        return np.load("rows.npy").tolist()

    def error(self, words, *more):
        status, out, err = self.run(words, *more)
        assert (status, out) == (2, "")
        assert err.startswith("Error: ") and err.count("\n") <= 2
        return err
