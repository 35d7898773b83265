"""Choosing prototypes by swaps, and ordering them."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fastproto._contest import Canvass, Curve, Electorate, in_steps
from fastproto._kernels import kernels
from fastproto._progress import Crew

ROUNDS, POOL, DEPTH, MOST, PASSES, VOTERS = 8, 8, 3, 32, 2, 128
TAU = 0.05


@dataclass(frozen=True)
class Budget:
    rows: "kernels.Rows"
    codes: NDArray[np.int32]
    eligible: NDArray[np.int64]
    fewest: NDArray[np.int64]
    weights: NDArray[np.float64]
    crew: Crew


def electorate_of(budget: Budget, size: int, rng: np.random.Generator) -> Electorate:
    count = len(budget.rows)
    wanted = max(2**14, VOTERS * size)
    voters = np.arange(count)
    if wanted < count:
        voters = np.flatnonzero(rng.random(count) < wanted / count)
    weights = np.rint(budget.weights / budget.weights.max() * 2**14).astype(np.int32)
    return Electorate(
        budget.rows, budget.codes, voters, weights[budget.codes[voters]], True, budget.crew.quiet
    )


def power_of_e(x: NDArray[np.float64]) -> NDArray[np.float64]:
    result = 1 + x / 1024
    for _ in range(10):
        result = result * result
    return result


def sigmoid(scale: float) -> Curve:
    band = max(1, int(4 * scale))
    shift = max(0, band.bit_length() - 9)
    margins = (np.arange((2 * band >> shift) + 1) << shift) - band
    scores = np.rint(2**14 / (1 + power_of_e(-4 * margins / band))).astype(np.int32)
    return Curve(scores, band, shift, float(power_of_e(np.array(0.6932 * band / kernels.OCTAVE))))


def curve_for(canvass: Canvass, step: int) -> Curve:
    return sigmoid(TAU * 4 / 0.693 * kernels.OCTAVE)


def choose(budget: Budget, size: int, rng: np.random.Generator) -> NDArray[np.int64]:
    order = rng.permutation(budget.eligible)
    codes = budget.codes[order]
    by_class = np.argsort(codes, kind="stable")
    ranks = np.empty(len(order), np.int64)
    ranks[by_class] = np.arange(len(order)) - np.searchsorted(codes[by_class], codes[by_class])
    chosen = order[np.argsort(ranks >= budget.fewest[codes], kind="stable")[:size]]
    for step in range(ROUNDS):
        budget.crew.report("selecting", step, ROUNDS)
        canvass = Canvass(electorate_of(budget, size, rng), chosen, DEPTH)
        curve = curve_for(canvass, step)
        count = min(len(order), max(POOL * size, 1024))
        candidates, order = order[:count], np.roll(order, -count)
        canvass.nominate(candidates[~np.isin(candidates, chosen)], MOST, curve)
        contest = canvass.contest(curve, budget.fewest)
        for _ in range(PASSES):
            in_steps(contest.improve, contest.member_count)
        chosen = canvass.members[contest.chosen()]
    budget.crew.report("selecting", ROUNDS, ROUNDS)
    return most_useful_first(budget, chosen, rng)


def most_useful_first(
    budget: Budget, chosen: NDArray[np.int64], rng: np.random.Generator
) -> NDArray[np.int64]:
    shed = []
    for fewest in (budget.fewest, np.ones_like(budget.fewest)):
        while len(chosen) > fewest.sum():
            canvass = Canvass(electorate_of(budget, len(chosen), rng), chosen, 4)
            contest = canvass.contest(curve_for(canvass, ROUNDS), fewest)
            out = np.empty(min(len(chosen) // 3 + 1, len(chosen) - fewest.sum()), np.int64)
            in_steps(partial(contest.shed, out), len(out))
            shed.append(chosen[out])
            chosen = chosen[contest.chosen()]
    return np.concatenate([*shed, chosen])[::-1].copy()
