"""A seeded sample of the whole grid of jobs, through `Index`, against the fastest peer."""

from functools import partial

import grid
from racing import best_times_by_turns, duration, timed

ALGORITHMS = ("kd_tree", "ball_tree", "brute")


def pytest_generate_tests(metafunc):
    grid.sample(metafunc, metafunc.config.option.cells)


def test_cell(race, figure, scaled, pytestconfig, cell):
    search = grid.Search(cell, scaled, pytestconfig)

    def ours(algorithm):
        build = partial(search.new_index, algorithm=algorithm)
        return partial(search.job(build, search.ask_index), search.Q)

    result = search.race(race, ours("auto"), search.exact_answer())

    jobs, chosen = {"auto": ours("auto")}, search.new_index().algorithm
    for algorithm in ALGORITHMS:
        if search.counts_build:  # a tenth of a hopeless job is enough to rule it out
            index = search.new_index(algorithm=algorithm)
            parts = (search.peer_queries[::step] for step in (1000, 100, 10))
            limit = 2 * result["seconds"] + 0.05
            if any(timed(partial(search.ask_index, index, part))[0] > limit for part in parts):
                continue
        jobs[algorithm] = ours(algorithm)
    seconds = best_times_by_turns(jobs, pytestconfig.option.rounds)
    auto, best = seconds.pop("auto"), min(seconds, key=seconds.get)
    result.update(algorithm=chosen, algorithms=seconds)
    detail = f"auto chose {chosen}; {best} {duration(seconds[best])}"
    figure(auto / seconds[best], "auto/best", at_most=1.25, detail=detail)
