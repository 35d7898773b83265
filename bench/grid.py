"""The grid of jobs: a seeded sample of its cells, their data, and the peers worth racing."""

import heapq
import random
from functools import partial
from typing import NamedTuple

import answers
import datasets
import numpy as np
import peers
import pytest
from racing import timed
from threadpoolctl import threadpool_limits

import fastproto as fp

LONGEST_SECONDS = 120  # that a peer may be expected to take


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


def sample(metafunc, count, suits=lambda cell: True):
    """Give a test, as `cell`, the first cells of this --seed that suit it."""
    generator, cells = random.Random(metafunc.config.option.seed), {}
    while len(cells) < count:
        cell = Cell(*map(generator.choice, AXES))
        if cell.is_affordable() and suits(cell):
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


def contenders(jobs, queries, grace):
    """Drop a peer that takes twice as long over some of the queries as another takes over all.

    The parts grow tenfold from a few queries, and the peer that was quickest over its last part
    goes next, so a hopeless one never gets a large part. Nor does one that would take minutes.
    """
    largest_step = 10 ** (len(str(len(queries))) - 1)
    waiting = [(0.0, at, name, largest_step) for at, name in enumerate(jobs)]
    whole, limit = {}, np.inf
    while waiting and waiting[0][0] < limit:
        before, at, name, step = heapq.heappop(waiting)
        part = partial(jobs[name], queries[::step] if step > 1 else queries)
        try:
            if step == largest_step:
                part()  # a library's first call may be slow for once
            seconds, _ = timed(part)
        except RuntimeError:  # quitefastmst fails an assertion on some near-ties
            continue
        if step > 1 and seconds - before > max(2, LONGEST_SECONDS / step):
            continue
        if step > 1:
            doubtful = step == 10 and 10 * seconds > limit
            heapq.heappush(waiting, (seconds, at, name, 3 if doubtful else max(1, step // 10)))
        else:
            whole[name] = seconds
            limit = min(limit, 2 * seconds + grace)
    if not whole:
        pytest.skip("every peer would take minutes")
    return {name: partial(jobs[name], queries) for name in jobs if whole.get(name, limit) < limit}


class Search:
    """A cell's data and its job. Q is None for leave-one-out, and r is None for k neighbours."""

    def __init__(self, cell, scaled, config):
        self.cell, self.config = cell, config
        self.X, self.Q = generate(cell, scaled, config.option.seed)
        self.threads = 1 if cell.threads == "one_thread" else peers.CORES
        self.counts_build = cell.queries not in (1, 16)
        self.new_index = partial(fp.Index, self.X, metric=cell.metric, n_jobs=self.threads)
        self.peers = peers.installed(config, cell.columns, cell.metric, cell.search == "radius")
        self.peer_rows = peers.as_floats(self.X)
        self.peer_queries = self.peer_rows if self.Q is None else peers.as_floats(self.Q)
        self.k_with_self, self.r = cell.k + (self.Q is None), None
        if cell.search == "radius":
            self._choose_radius()

    def _choose_radius(self):
        index = self.new_index()
        r = float(np.median(index.query(self.peer_queries[:50], k=self.k_with_self)[0][:, -1]))
        self.r = max(r * (1 + 1e-4), 1e-6)  # clear of ties, which peers round either way
        self.Q = self.X if self.Q is None else self.Q
        if index.query_radius(self.Q[:200], self.r, count_only=True).mean() * len(self.Q) > 5e7:
            pytest.skip("masses of duplicates: the hits would fill the memory")

    def job(self, build, ask):
        """A function of the queries, which also builds where that counts."""
        built = None if self.counts_build else build()
        return lambda Q: ask(build() if self.counts_build else built, Q)

    def ask_index(self, index, Q):
        return index.query_radius(Q, self.r) if self.r else index.query(Q, k=self.cell.k)

    def ask_peer(self, searcher, Q):
        return searcher.radius(Q, self.r) if self.r else searcher.knn(Q, self.k_with_self)

    def exact_answer(self):
        """That of `Index`, checked against the reference."""
        answer = self.ask_index(self.new_index(), self.Q)
        check = answers.check_radius if self.r else answers.check_knn
        check(self.X, self.Q, self.r or self.cell.k, self.cell.metric, answer)
        return answer

    def peer_jobs(self, grace=0.1):
        def job(peer, threads):
            build = partial(peer.build, self.peer_rows, self.cell.metric, threads)
            return self.job(build, self.ask_peer)

        jobs = {name: job(peer, self.threads) for name, peer in self.peers.items()}
        for name in ("napf", "cKDTree"):  # they start threads on every call, which may not pay
            if name in self.peers and self.threads > 1:
                jobs[f"{name} on one thread"] = job(self.peers[name], 1)
        return contenders(jobs, self.peer_queries, grace)

    def race(self, race, ours, exact):
        """Race `ours` against the peers, and record how far each agrees with the exact answer."""
        agreement = []

        def check(_, theirs):
            if self.r:
                share = answers.radius_agreement(exact, theirs)
            else:
                share = answers.knn_agreement(self.X, self.Q, self.cell.metric, exact, theirs)
            agreement.append(share)

        with threadpool_limits(self.threads):
            result = race(ours, self.peer_jobs(), check=check, target=2)
        # A peer that rounding leads astray still counts with its time.
        shares = dict(zip(result["peers"], agreement, strict=True))
        result.update(self.cell._asdict(), agreement=shares)
        return result
