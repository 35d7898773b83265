"""Sharing a job among threads.

Kernels release the GIL and take a range. Threads claim short ranges, so the load stays even and
Ctrl-C is seen promptly.
"""

import os
import threading
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import TypeVar

from fastproto._helpers import helpers

Result = TypeVar("Result")
Report = Callable[[int, int], None]

WORTH_THREADS = 400e-6  # seconds of work that repay waking them
SHORTEST_CHUNK = 50e-6  # or threads would mostly wait for the GIL
CHUNK_SECONDS = 2e-3


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_ranges(
    task: Callable[[int, int], Result],
    count: int,
    threads: int,
    *,
    seconds_each: float,
    grain: int = 1,
    report: Report | None = None,
) -> list[Result]:
    """Call `task(start, stop)` on ranges that cover `count` items; results come in any order.

    `seconds_each` is a low guess at an item's cost, and the measured cost soon replaces it.
    Ranges start at multiples of `grain`. `report(done, count)` runs on the calling thread.
    """
    if count <= grain and report is None:
        return [task(0, count)]
    return _Run(task, count, threads, grain).finish(seconds_each, report)


def run_each(task: Callable[[int], object], count: int, threads: int, seconds_each: float) -> None:
    """Call `task(i)` for each item, claimed one at a time: for a few items of uneven cost."""

    def run_range(start: int, stop: int) -> None:
        for item in range(start, stop):
            task(item)

    if count == 1 or threads == 1:
        run_range(0, count)
    else:
        _Run(run_range, count, threads, 1, longest=1).finish(seconds_each, None)


class _Run:
    def __init__(
        self,
        task: Callable[[int, int], object],
        count: int,
        threads: int,
        grain: int,
        longest: int | None = None,
    ) -> None:
        self.task, self.count, self.threads, self.grain = task, count, threads, grain
        self.longest = longest or count
        self.claimed = 0
        self.hired: list[threading.Lock] = []  # each is held while its thread works
        self.lock = threading.Lock()
        self.results: list = []
        self.errors: list[BaseException] = []

    def finish(self, seconds_each: float, report: Report | None) -> list:
        try:
            self._work(seconds_each, report, leading=True)
        finally:
            self._stop()
            for working in self.hired:  # one that has not begun now never will
                working.acquire()
        if self.errors:
            raise self.errors[0]
        if report is not None:
            report(self.count, self.count)
        return self.results

    def _stop(self) -> None:
        with self.lock:
            self.claimed = self.count

    def _help(self, seconds_each: float, working: threading.Lock) -> None:
        if not working.acquire(blocking=False):
            return
        try:
            self._work(seconds_each, None, leading=False)
        except BaseException as error:
            self.errors.append(error)
            self._stop()
        finally:
            working.release()

    def _hire(self, seconds_each: float) -> None:
        left = self.count - self.claimed
        useful = min(self.threads, -(-left // self.grain), 2 * left * seconds_each // WORTH_THREADS)
        while len(self.hired) + 1 < useful:
            self.hired.append(threading.Lock())
            try:
                helpers.hire(partial(self._help, seconds_each, self.hired[-1]))
            except RuntimeError:
                self.threads = len(self.hired)
                return

    def _work(self, seconds_each: float, report: Report | None, leading: bool) -> None:
        seconds = SHORTEST_CHUNK  # short, as the guess may be far too low
        while True:
            if leading:
                self._hire(seconds_each)
            with self.lock:
                start, left = self.claimed, self.count - self.claimed
                size = min(int(seconds / seconds_each), self.longest)
                if self.hired:  # so that all end together
                    share = max(left // (2 * self.threads), int(SHORTEST_CHUNK / seconds_each))
                    size = min(size, share)
                elif self.threads > 1 and not start and 8 * size > left > size // 8:
                    size = left // 8  # or a low guess would leave little to share
                self.claimed = stop = start + min(left, max(1, size // self.grain) * self.grain)
            if start == stop:
                return
            if report is not None:
                report(start, self.count)
            began = perf_counter()
            self.results.append(self.task(start, stop))
            # A run of cheap items must not lead to one huge range of dear ones.
            seconds_each = max((perf_counter() - began) / (stop - start), seconds_each / 2)
            seconds = CHUNK_SECONDS
