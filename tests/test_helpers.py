"""Helper threads wait a moment for more work, and no longer."""

import sys
import threading
import time

import pytest

from fastproto._helpers import LINGER_SECONDS, helpers


@pytest.mark.parametrize("pause", [0, 0.9 * LINGER_SECONDS, LINGER_SECONDS, 1.1 * LINGER_SECONDS])
def test_no_job_is_lost_to_a_helper_that_is_leaving(pause):
    for _ in range(8):
        meeting = threading.Barrier(4, timeout=30)
        for _ in range(3):
            helpers.hire(meeting.wait)
        meeting.wait()
        time.sleep(pause)
    assert not meeting.broken


def test_idle_helpers_end_by_themselves():
    names, done = [], threading.Event()
    helpers.hire(lambda: (names.append(threading.get_ident()), done.set()))
    assert done.wait(30)
    for _ in range(3000):
        if names[0] not in sys._current_frames():
            break
        time.sleep(0.01)
    assert names[0] not in sys._current_frames()
