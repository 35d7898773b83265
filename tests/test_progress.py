"""Every long call reports its phases, and can be interrupted in each without leaving a thread."""

import os
import signal
import sys
import threading
from itertools import groupby

import datasets
import numpy as np
import pytest

import fastproto as fp
from fastproto import _owners
from fastproto._condensing import METHODS
from fastproto._editing import EDITORS

X, y = datasets.labelled("clustered", 3000, 3, noise=0.02)
WIDE, _ = datasets.labelled("clustered", 3000, 40)
KEPT = np.arange(0, 3000, 3)

CALLS = {
    "pairwise_distances": lambda **k: fp.pairwise_distances(X[:600], **k),
    "query": lambda **k: fp.Index(X).query(k=3, **k),
    "query_radius": lambda **k: fp.Index(X).query_radius(X, 0.5, **k),
    "risk": lambda **k: fp.risk(X, y, **k),
    "risk, wide": lambda **k: fp.risk(WIDE, y, **k),
    "select": lambda **k: fp.select(X[:400], y[:400], 12, **k),
    "verify": lambda **k: fp.verify(X, y, KEPT, **k),
    "verify, streamed": lambda **k: fp.verify(X, y, KEPT, memory_limit="300kB", **k),
    "fcnn, streamed": lambda **k: fp.condense(
        X[:1500].round(), y[:1500], method="fcnn", memory_limit="300kB", **k
    ),
    "edit and prune": lambda **k: fp.condense(X, y, edit="wilson", prune=True, **k),
    "max_risk": lambda **k: fp.condense(X, y, max_risk=1, **k),
    **{m: lambda m=m, **k: fp.condense(X, y, method=m, **k) for m in METHODS},
    **{m: lambda m=m, **k: fp.edit(X[:1000], y[:1000], method=m, **k) for m in EDITORS},
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def reports_of(call):
    reports, caller = [], threading.current_thread()

    def listen(phase, done, total):
        assert threading.current_thread() is caller
        reports.append((phase, done, total))

    call(progress=listen, n_jobs=2)
    return reports


def phases_of(call):
    return [phase for phase, _ in groupby(report[0] for report in reports_of(call))]


@each_call
def test_each_phase_runs_up_to_its_total(call):
    reports = reports_of(call)
    assert reports
    for phase, done, total in reports:
        assert (type(phase), type(done), type(total)) == (str, int, int)
        assert 0 <= done <= total
    for phase, run in groupby(reports, key=lambda report: report[0]):
        *_, (_, done, total) = run
        assert done == total, phase


def test_the_documented_phases():
    start = ["finding duplicates", "indexing", "splitting"]
    assert phases_of(CALLS["stolp"]) == [*start, "finding allies", "finding enemies", "condensing"]
    assert phases_of(CALLS["fcnn"]) == [*start, "condensing"]
    assert phases_of(CALLS["fcnn, streamed"]) == [
        *("checking", "finding duplicates", "settling duplicates"),
        *("averaging", "seeding", "indexing", "condensing"),
    ]


@pytest.mark.skipif(os.name != "posix", reason="it sends SIGINT")
@each_call
def test_ctrl_c_in_each_phase_leaves_no_thread(call):
    threads = set(sys._current_frames())
    for target in list(dict.fromkeys(phases_of(call)))[:9]:

        def interrupt(phase, done, total, target=target):
            if phase == target:
                signal.raise_signal(signal.SIGINT)

        with pytest.raises(KeyboardInterrupt):
            call(progress=interrupt, n_jobs=4)
        assert set(sys._current_frames()) <= threads, target


def test_true_writes_a_line_a_phase_to_stderr(capsys):
    fp.condense(X, y, progress=True)
    out, err = capsys.readouterr()
    lines = [line.rsplit("\r", 1)[-1] for line in err.removesuffix("\n").split("\n")]
    assert not out
    assert [line.split(": 100% in ")[0] for line in lines] == phases_of(CALLS["stolp"])


def test_verifying_in_blocks_is_one_phase(monkeypatch):
    wrong = fp.verify(X, y, KEPT)
    monkeypatch.setattr(_owners, "BLOCK_ROWS", 700)
    np.testing.assert_array_equal(fp.verify(X, y, KEPT), wrong)
    done = [done for phase, done, _ in reports_of(CALLS["verify"]) if phase == "verifying"]
    assert done == sorted(done)
