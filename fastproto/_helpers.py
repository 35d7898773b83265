"""The only place that starts threads.

A new thread can take 300 microseconds to get a core, and a waiting one 30. So a helper waits a
moment for another job before it ends, and the many short steps of one call share it.
"""

import _thread
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue

LINGER_SECONDS = 0.02
Job = Callable[[], None]


class _Helpers:
    def __init__(self) -> None:
        self.jobs: SimpleQueue[Job | None] = SimpleQueue()  # None ends a helper
        self.lock = _thread.allocate_lock()
        self.spare = 0  # waiting helpers, less the jobs that wait for them
        self.ending = 0  # dismissed, but still alive

    def hire(self, job: Job) -> None:
        """Have another thread run the job. Raises RuntimeError if the system has none to give."""
        with self.lock:
            if self.spare:
                self.spare -= 1
            else:
                _thread.start_new_thread(self._serve, ())  # Thread.start would wait for it to wake
            self.jobs.put(job)

    def dismiss(self) -> None:
        """End the helpers that have no work, or only the leavings of a job that is over."""
        for _ in range(100):
            with self.lock:
                if not (self.spare or self.ending) and self.jobs.empty():
                    return
                for _ in range(self.spare):
                    self.jobs.put(None)
                self.spare, self.ending = 0, self.ending + self.spare
            time.sleep(0.001)

    def _serve(self) -> None:
        while job := self._next_job():
            job()
            del job  # and with it, the caller's arrays
            with self.lock:
                self.spare += 1

    def _next_job(self) -> Job | None:
        try:
            job = self.jobs.get(timeout=LINGER_SECONDS)
        except Empty:
            with self.lock:
                if self.jobs.empty():
                    self.spare = max(0, self.spare - 1)
                    return None
            return self._next_job()
        if job is None:
            with self.lock:
                self.ending -= 1
        return job


helpers = _Helpers()


@contextmanager
def leaving_no_thread() -> Iterator[None]:
    """Decorates a long call, so that no helper outlasts an error or Ctrl-C."""
    try:
        yield
    except BaseException:
        helpers.dismiss()
        raise


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=helpers.dismiss, after_in_child=lambda: _Helpers.__init__(helpers))
