"""Print the table of docs/methods.md: `python bench/method_table.py FOLDER [SET ...]`.

FOLDER holds the real sets, as .npz files of X and y.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import racing

import fastproto as fp

SETS = ["banana", "letter", "cities", "fashion", "packages"]
WIDE_ROWS = 20_000
EDITORS = ["wilson", "repeated", "all_knn", "tomek", "holdout", "multiedit"]
CONDENSERS = ["stolp", "stolp_pairwise", "hart", "fcnn", "compact"]
METHODS = {
    **{f"`{name}`": partial(fp.edit, method=name) for name in EDITORS},
    **{f"`{name}`": partial(fp.condense, method=name) for name in CONDENSERS},
    "`stolp`, pruned": partial(fp.condense, prune=True),
    "`wilson`, then `stolp`": partial(fp.condense, edit="wilson"),
    "`select`, 5%": partial(fp.select, size=0.05),
}


def column(path):
    """The cells for all the rows and for each method, on one seeded 80/20 split."""
    with np.load(path) as arrays:
        X, y = arrays["X"], arrays["y"]
    wide, generator = X.shape[1] > 100, np.random.default_rng(0)
    shuffled = generator.permutation(len(X))[: WIDE_ROWS if wide else None]
    X, y = X[shuffled].astype(np.float32 if wide else np.float64), y[shuffled]
    (X_test, X), (y_test, y) = np.split(X, [len(X) // 5]), np.split(y, [len(y) // 5])

    def accuracy(rows):
        return 100 * np.mean(fp.Model(X, y, rows).predict(X_test) == y_test)

    cells = [f"{len(X):,} rows<br>**{accuracy(np.arange(len(X))):.1f}**"]
    for method in METHODS.values():
        seconds, selection = racing.timed(partial(method, X, y))
        if seconds < 0.3:
            seconds = min(racing.timed(partial(method, X, y))[0] for _ in range(3))
        at_random = np.mean(
            [accuracy(generator.permutation(len(X))[: len(selection)]) for _ in range(3)]
        )
        cells.append(
            f"{len(selection) / len(X):.1%} in {racing.duration(float(f'{seconds:.2g}'))}"
            f"<br>**{accuracy(selection):.1f}** ({at_random:.1f})"
        )
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", default=SETS)
    options = parser.parse_args()
    columns = [column(options.folder / f"{name}.npz") for name in options.sets]
    lines = [["", *options.sets], ["---"] * (1 + len(columns))]
    for line in [*lines, *zip(["all rows", *METHODS], *columns, strict=True)]:
        print("|", " | ".join(line), "|")


if __name__ == "__main__":
    main()
