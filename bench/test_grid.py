"""A seeded sample of the whole grid of jobs, through `Index`, against the fastest peer."""

import random
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import answers
import datasets
import numpy as np
import peers
import pytest
from racing import best_time, duration, timed
from threadpoolctl import threadpool_limits

import fastproto as fp

ALGORITHMS = ("kd_tree", "ball_tree", "brute")


class Cell(NamedTuple):
    kind: str
    rows: int
    columns: int
    queries: int | str  # "all" is leave-one-out
    k: int
    search: str  # "radius" takes the median distance of the k-th neighbour as its radius
    metric: str
    dtype: str
    threads: str

    def __str__(self):
        job = f"q{self.queries}-{self.search}{self.k}-{self.metric}"
        return f"{self.kind}-{self.rows}x{self.columns}-{self.dtype}-{job}-{self.threads}"

    def is_affordable(self):
        """Whether the fastest peer should need at most a few seconds."""
        queries = self.rows if self.queries == "all" else self.queries
        if self.rows * self.columns > 5e7 or queries * self.k > 1e7:
            return False
        if self.columns <= 4:
            return True
        uses_blas = self.columns >= 12 and self.metric in ("euclidean", "cosine")
        return queries * self.rows * (self.columns + 30) <= (1e11 if uses_blas else 1e10)


AXES = Cell(
    kind=list(datasets.EVERYDAY),
    rows=[1_000, 10_000, 100_000, 1_000_000],
    columns=[2, 3, 4, 8, 12, 16, 32, 64, 128, 384, 768, 1536],
    queries=[1, 16, 2_000, "all"],
    k=[1, 10, 100],
    search=["knn", "knn", "knn", "radius"],
    metric=["euclidean", *peers.ALL_METRICS],
    dtype=["float64", "float32", "uint8"],
    threads=["one_thread", "all_threads"],
)


def pytest_generate_tests(metafunc):
    generator, cells = random.Random(metafunc.config.option.seed), {}
    while len(cells) < metafunc.config.option.cells:
        cell = Cell(*map(generator.choice, AXES))
        if cell.is_affordable():
            cells[str(cell)] = cell
    metafunc.parametrize("cell", cells.values(), ids=cells)


def generate(cell, scaled, seed):
    """(X, Q), where Q is None for leave-one-out."""
    queries = 0 if cell.queries == "all" else cell.queries
    X, Q = datasets.split(cell.kind, scaled(cell.rows), queries, cell.columns, seed)
    both = np.vstack([X, Q])
    if cell.dtype == "uint8":
        # Clipped as a sensor would, or one wild value would leave every other row the same.
        low, high = np.quantile(both[:: 1 + len(both) // 5000], [0.002, 0.998])
        both = np.maximum(datasets.as_dtype(both.clip(low, high), "uint8"), 1)  # no zero rows
    both = both.astype(cell.dtype)
    return both[: len(X)], both[len(X) :] if queries else None


def contenders(jobs, queries):
    """Drop a peer that needs longer for part of the queries than another needs for them all."""
    kept, best = {}, np.inf
    for name, job in jobs.items():
        parts = (queries[::step] for step in (100, 10) if len(queries) >= 1000)
        with suppress(RuntimeError):  # quitefastmst fails an assertion on some near-ties
            if all(timed(partial(job, part))[0] < 2 * best + 0.1 for part in parts):
                best = min(best, timed(partial(job, queries))[0])
                kept[name] = partial(job, queries)
    return kept


def test_cell(race, figure, scaled, pytestconfig, cell):
    X, Q = generate(cell, scaled, pytestconfig.option.seed)
    threads = 1 if cell.threads == "one_thread" else peers.CORES
    rows = peers.as_floats(X)
    queries = rows if Q is None else peers.as_floats(Q)
    is_radius, counts_build = cell.search == "radius", cell.queries not in (1, 16)
    new_index = partial(fp.Index, X, metric=cell.metric, n_jobs=threads)
    if is_radius:
        r = float(np.median(new_index().query(queries[:50], k=cell.k + (Q is None))[0][:, -1]))
        r = max(r * (1 + 1e-4), 1e-6)  # clear of ties, which peers round either way
        Q = X if Q is None else Q
        if new_index().query_radius(Q[:200], r, count_only=True).mean() * len(Q) > 5e7:
            pytest.skip("masses of duplicates: the hits would fill the memory")

    def job(build, search):
        built = None if counts_build else build()
        return lambda Q: search(build() if counts_build else built, Q)

    def our_search(index, Q):
        return index.query_radius(Q, r) if is_radius else index.query(Q, k=cell.k)

    def their_search(searcher, part):
        return searcher.radius(part, r) if is_radius else searcher.knn(part, cell.k + (Q is None))

    def ours(algorithm):
        return partial(job(partial(new_index, algorithm=algorithm), our_search), Q)

    def check(answer, theirs):
        if is_radius:
            agreement.append(answers.radius_agreement(answer, theirs))
        else:
            agreement.append(answers.knn_agreement(X, Q, cell.metric, answer, theirs))

    auto, agreement = ours("auto"), []
    if is_radius:
        answers.check_radius(X, Q, r, cell.metric, auto())
    else:
        answers.check_knn(X, Q, cell.k, cell.metric, auto())
    installed = peers.installed(pytestconfig, cell.columns, cell.metric, is_radius)
    with threadpool_limits(threads):
        jobs = {
            name: job(partial(peer.build, rows, cell.metric, threads), their_search)
            for name, peer in installed.items()
        }
        for name in ("napf", "cKDTree"):  # they start threads on every call, which may not pay
            if name in installed and threads > 1:
                build = partial(installed[name].build, rows, cell.metric, 1)
                jobs[f"{name} on one thread"] = job(build, their_search)
        result = race(auto, contenders(jobs, queries), check=check, target=2)
    # A peer that rounding leads astray still counts with its time.
    result.update(cell._asdict(), agreement=dict(zip(result["peers"], agreement, strict=True)))

    seconds, chosen = {}, new_index().algorithm
    for algorithm in ALGORITHMS:
        if counts_build:  # a tenth of a hopeless job is enough to rule it out
            index = new_index(algorithm=algorithm)
            parts = (queries[::step] for step in (1000, 100, 10))
            limit = 2 * result["seconds"] + 0.05
            if any(timed(partial(our_search, index, part))[0] > limit for part in parts):
                continue
        seconds[algorithm] = best_time(ours(algorithm), pytestconfig.option.rounds)
    best = min(seconds, key=seconds.get)
    result.update(algorithm=chosen, algorithms=seconds)
    detail = f"auto chose {chosen}; {best} {duration(seconds[best])}"
    figure(result["seconds"] / seconds[best], "auto/best", at_most=1.25, detail=detail)
