"""Time fastproto and its rivals by one rule, and tabulate the ratios."""

import statistics
import time
from dataclasses import dataclass
from itertools import groupby

PAUSE = 0.25  # seconds; OpenMP and BLAS threads spin for up to 0.2 s after a call
SHORTEST_TURN = 0.1  # quicker calls are repeated until they fill this
LONG_CALL = 2.0  # a call this slow varies little, so one repeat is enough


@dataclass
class Figure:
    """One line of the table."""

    group: str
    case: str
    value: float
    unit: str = "x"
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""
    is_race: bool = False

    def verdict(self):
        if self.at_least is not None:
            return f"{'ok' if self.value >= self.at_least else 'MISS'} (>= {self.at_least:.3g})"
        if self.at_most is not None:
            return f"{'ok' if self.value <= self.at_most else 'MISS'} (<= {self.at_most:.3g})"
        return ""


def timed(call):
    """(seconds, result) of one call."""
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def repeats(seconds, rounds):
    return max(rounds, min(2000, int(SHORTEST_TURN / seconds)))


def best_time(call, rounds=3):
    """The seconds of the best of a few calls, for figures that are not races."""
    time.sleep(PAUSE)
    first, _ = timed(call)
    return min(first, *(timed(call)[0] for _ in range(repeats(first, rounds))))


def best_times_by_turns(calls, rounds):
    """Each call's best seconds. They take turns, so that a slow spell falls on all alike."""
    time.sleep(PAUSE)
    seconds = {name: timed(call)[0] for name, call in calls.items()}
    for _ in range(rounds):
        for name, call in calls.items():
            turn = range(repeats(rounds * seconds[name], 1))
            seconds[name] = min(seconds[name], *(timed(call)[0] for _ in turn))
    return seconds


def run(benchmark, ours, peers, check, rounds):
    """(our best seconds, each peer's best seconds). Every doubt goes to the peers.

    A first call warms each contender up and gives the answer to check; it counts for a peer, but
    not for us. The fastest peer is always repeated for as many rounds as we are.
    """
    our_first, answer = timed(ours)
    seconds = {}
    for name, peer in peers.items():
        time.sleep(PAUSE)
        seconds[name], theirs = timed(peer)
        verdict = check(answer, theirs) if check else None
        assert verdict is None or verdict, f"the answer of {name} disagrees with ours"
    if min(seconds.values()) > LONG_CALL:
        rounds = 1
    for name in sorted(seconds, key=seconds.get):
        if seconds[name] > 3 * min(seconds.values()) + 0.5:
            continue  # further behind another peer than warming up could explain
        time.sleep(PAUSE)
        turn = [timed(peers[name])[0] for _ in range(repeats(seconds[name], rounds))]
        seconds[name] = min(seconds[name], *turn)
    time.sleep(PAUSE)
    benchmark.pedantic(ours, rounds=repeats(our_first, rounds))
    return benchmark.stats.stats.min, seconds


def duration(seconds):
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} us"


def table(figures):
    """Yield the report's lines: a section for each benchmark, with its geometric mean."""
    for group, members in groupby(figures, key=lambda figure: figure.group):
        members = sorted(members, key=lambda figure: not figure.is_race)
        ratios = [figure.value for figure in members if figure.is_race]
        if len(ratios) > 1:
            mean = Figure(group, "geometric mean", statistics.geometric_mean(ratios))
            members.insert(len(ratios), mean)
        width = max(len(figure.case) for figure in members)
        yield group
        for figure in members:
            value = f"{figure.value:9.2f} {figure.unit:<2}"
            yield f"  {figure.case:<{width}} {value} {figure.verdict():<15}{figure.detail}".rstrip()
