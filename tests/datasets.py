"""Seeded data, each kind awkward for a different part of a search.

`make(kind, n, d)` gives rows, `split` rows and queries, and `labelled` rows and labels. No row
is zero, so every kind also suits the cosine metric.
"""

import numpy as np


def uniform(rng, n, d):
    return rng.random((n, d))


def clustered(rng, n, d):
    centres = 4 * rng.standard_normal((max(2, min(50, n // 40)), d))
    return centres[rng.integers(len(centres), size=n)] + rng.standard_normal((n, d))


def low_rank(rng, n, d):
    rank = min(4, (d + 1) // 2)
    plane = rng.standard_normal((n, rank)) @ rng.standard_normal((rank, d))
    return plane + 0.01 * rng.standard_normal((n, d))


def sorted_rows(rng, n, d):
    X = uniform(rng, n, d)
    return X[X[:, 0].argsort()]


def heavy_tailed(rng, n, d):
    return rng.standard_t(1.5, (n, d))


def duplicates(rng, n, d):
    distinct = uniform(rng, max(2, n // 20), d)
    return distinct[rng.integers(len(distinct), size=n)]


def lattice(rng, n, d):
    """Few distinct distances, so nearly every neighbour is decided by a tie."""
    return rng.integers(1, 4, (n, d)).astype(np.float64)


def wild_row(rng, n, d):
    X = uniform(rng, n, d)
    X[n // 3] *= 1e6
    return X


def dominant_column(rng, n, d):
    X = uniform(rng, n, d)
    X[:, d // 2] *= 1e4
    return X


def large_offset(rng, n, d):
    return uniform(rng, n, d) + 1.7e9


def exponential(rng, n, d):
    """Midpoint splits peel off only a few rows a level."""
    return (1 + uniform(rng, n, d)) * 2.0 ** rng.permutation(np.linspace(-300, 300, n))[:, None]


def tiny(rng, n, d):
    return (1 + uniform(rng, n, d)) * 1e-135


def huge(rng, n, d):
    return rng.uniform(-1, 1, (n, d)) * 1e150


def mixed_scales(rng, n, d):
    return rng.standard_normal((n, d)) * 10.0 ** rng.integers(-100, 100, d)


# The kinds that users bring, which also fit in float32.
EVERYDAY = {
    "uniform": uniform,
    "clustered": clustered,
    "low_rank": low_rank,
    "sorted": sorted_rows,
    "heavy_tailed": heavy_tailed,
    "duplicates": duplicates,
    "wild_row": wild_row,
    "dominant_column": dominant_column,
}
KINDS = EVERYDAY | {
    kind.__name__: kind for kind in (lattice, large_offset, exponential, tiny, huge, mixed_scales)
}


def make(kind, n, d, seed=0):
    return KINDS[kind](np.random.default_rng(seed), n, d)


def split(kind, n, m, d, seed=0):
    """n rows and m queries from one distribution, both in the order generated."""
    X = make(kind, n + m, d, seed)
    is_query = np.random.default_rng(seed + 1).permutation(n + m) < m
    return X[~is_query], X[is_query]


def labelled(kind, n, d, classes=3, noise=0.1, seed=0):
    """Rows labelled by equal slabs along one direction, with a fraction relabelled at random."""
    X = make(kind, n, d, seed)
    rng = np.random.default_rng(seed + 1)
    height = (X * rng.standard_normal(d)).sum(axis=1)
    y = height.argsort(kind="stable").argsort() * classes // n
    return X, np.where(rng.random(n) < noise, rng.integers(classes, size=n), y)


def checkerboard(n, seed=0):
    """Uniform points in the unit square, labelled by their cell's colour on a 4 x 4 board."""
    X = make("uniform", n, 2, seed)
    return X, (X * 4).astype(np.int64).sum(axis=1) % 2


def as_dtype(X, dtype):
    """X stretched over the range of an integer or boolean type, or rounded to a float type."""
    if np.dtype(dtype).kind == "f":
        return X.astype(dtype)
    unit = (X - X.min()) / (X.max() - X.min())
    if np.dtype(dtype).kind == "b":
        return unit > np.median(unit)
    limits = np.iinfo(dtype)
    # Just inside the range, as float64 rounds the largest 64-bit integers up.
    return np.rint((limits.min + unit * (limits.max - limits.min)) * (1 - 2.0**-50)).astype(dtype)
