"""Progress reports for long calls."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from time import monotonic

from fastproto._parallel import Report

Callback = Callable[[str, int, int], None]
Progress = bool | Callback | None


class ProgressLine:
    """What `progress=True` does: one line on stderr for each phase, rewritten as it advances."""

    def __init__(self) -> None:
        self.phase, self.began, self.shown, self.open = "", 0.0, 0.0, False

    def __call__(self, phase: str, done: int, total: int) -> None:
        now = monotonic()
        if phase != self.phase:
            if self.open:
                print(file=sys.stderr)
            self.phase, self.began, self.open = phase, now, True
        elif (done < total and now - self.shown < 0.2) or (done == total and not self.open):
            return
        self.shown, self.open = now, done < total
        line = f"\r{phase}: {done / max(total, 1):4.0%} in {now - self.began:.1f} s"
        print(line, end="" if self.open else "\n", file=sys.stderr, flush=True)


@dataclass(frozen=True, slots=True)
class Crew:
    """How a call runs: on how many threads, and who hears of its progress."""

    threads: int = 1
    progress: Callback | None = None

    def reporter(self, phase: str) -> Report | None:
        return None if self.progress is None else partial(self.progress, phase)

    def report(self, phase: str, done: int, total: int) -> None:
        if self.progress is not None:
            self.progress(phase, done, total)

    def within(self, phase: str, before: int, total: int) -> "Crew":
        """For a search that is one part of a phase, of which `before` items are done."""

        def report(step: str, done: int, _total: int) -> None:
            if step == "searching":
                self.report(phase, before + done, total)

        return Crew(self.threads, self.progress and report)

    @property
    def quiet(self) -> "Crew":
        """For the inner steps of a phase that reports for itself."""
        return Crew(self.threads)
