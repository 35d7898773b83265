"""Zagoruiko's STOLP for many classes: the closest pair of classes first, then all together."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastproto._auto import best_tree
from fastproto._condensing.class_pairs import ClassPairs
from fastproto._condensing.growth import Problem
from fastproto._condensing.stolp import stolp
from fastproto._kernels import kernels
from fastproto._labels import members_of_classes
from fastproto._risk import find_allies, lengths_of, risk_ratio
from fastproto._search import search_nearest

STEP = 64  # prototypes added between two returns to Python


def stolp_pairwise(problem: Problem) -> NDArray[np.int64]:
    members = members_of_classes(problem.codes)
    if len(members) == 1:
        return stolp(problem)
    pairs = ClassPairs(problem.rows, members, problem.crew)
    if len(members) == 2:  # the one pair is the whole problem
        firsts = np.array([some[0] for some in members])[problem.unseeded()]
        if len(firsts) and any(pairs.far_apart(*pair) for pair in pairs):
            problem = replace(problem, start=np.concatenate([problem.start, firsts]))
        return stolp(problem)
    tournament = Tournament(problem, members, pairs)
    for gap, one, other in pairs:
        unseeded = [code for code in (one, other) if not tournament.is_seeded(code)]
        # Far-apart classes that have prototypes misclassify nothing, so need no special case.
        if unseeded and pairs.far_apart(gap, one, other):
            tournament.give_first_rows(unseeded)
        else:
            tournament.play_pair(one, other, unseeded)
    return tournament.play_all()


class Tournament:
    """The prototypes so far. The kernel searches for a few rows at a time, and this for many."""

    def __init__(
        self, problem: Problem, members: list[NDArray[np.int64]], pairs: ClassPairs
    ) -> None:
        self.problem, self.members, self.pairs = problem, members, pairs
        self.rows, self.crew = problem.rows, problem.crew.quiet
        self.allies = lengths_of(self.rows, find_allies(self.rows, problem.codes, problem.crew)[0])
        self.duels = kernels.Duels(self.rows, pairs.trees, members, self.allies)
        # Any order gives the same state. In sorted order, each row could take over most others.
        for row in np.random.default_rng(0).permutation(problem.start).tolist():
            self.duels.add(row)
        self.duels.prototypes[:] = problem.start.tolist()
        self._lower_horizons(np.unique(problem.codes[problem.start]).tolist())

    def is_seeded(self, code: int) -> bool:
        return len(self.duels.prototypes_of(code)) > 0

    def give_first_rows(self, classes: list[int]) -> None:
        self.duels.open([])
        for code in classes:
            self.duels.add(self.members[code][0])
        self._lower_horizons(classes)

    def play_pair(self, one: int, other: int, unseeded: list[int]) -> None:
        duels, rival_of = self.duels, {one: other, other: one}
        risks = {code: self._risks(code, rival_of[code]) for code in unseeded}
        duels.open([])
        for code in unseeded:
            duels.add(self.members[code][risks[code].argmax()])
        duels.open([(one, other)])
        for code, rival in rival_of.items():
            if code in risks:
                duels.take_risks(self.members[code], risks[code])
            if code in risks and len(risks[code]) * len(duels.prototypes_of(rival)) > 2**14:
                # With only a seed, a row may be within reach of most of the rival's prototypes.
                tree = best_tree(self.rows.take(duels.prototypes_of(rival)), self.crew)
                found = search_nearest(tree, self.pairs.classes[code], 1, self.crew)
                duels.take_foreign(self.members[code], found.values)
            else:
                duels.challenge(code, rival)
        allowed = self.problem.tolerance * (len(self.members[one]) + len(self.members[other]))
        if unseeded or duels.misclassified > allowed:
            while duels.misclassified > allowed:
                duels.grow(allowed, STEP)
            self._lower_horizons([one, other])

    def play_all(self) -> NDArray[np.int64]:
        duels, codes, crew = self.duels, self.problem.codes, self.problem.crew
        prototypes = np.array(duels.prototypes)
        tree = best_tree(self.rows.take(prototypes), self.crew, tags=codes[prototypes])
        found = search_nearest(tree, self.rows, 1, crew, tags=codes, phase="verifying")
        duels.open(self.pairs.still_near())
        duels.take_foreign(np.arange(len(codes)), found.values)
        allowed, most = self.problem.tolerance * len(codes), duels.misclassified + 1
        while duels.misclassified > allowed:
            crew.report("condensing", max(0, most - 1 - duels.misclassified), most)
            duels.grow(allowed, STEP)
        crew.report("condensing", most, most)
        return np.array(duels.prototypes, np.int64)

    def _risks(self, code: int, rival: int) -> NDArray[np.float64]:
        found = search_nearest(self.pairs.trees[rival], self.pairs.classes[code], 1, self.crew)
        enemies = lengths_of(self.rows, found.values[:, 0])
        return risk_ratio(self.allies[self.members[code]], enemies)

    def _lower_horizons(self, classes: list[int]) -> None:
        for code in classes:
            self.pairs.horizons[code] = self.duels.farthest_reach(code)
