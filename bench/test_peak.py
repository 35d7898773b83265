"""How much of the machine's int8 arithmetic a search on wide data puts to use."""

import ctypes
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import answers
import pytest
from peers import CORES
from racing import best_time
from test_search import split

import fastproto as fp


@pytest.fixture(scope="module")
def measure_peak(tmp_path_factory):
    """A call that measures the operations a second on all cores."""
    if not shutil.which("cc"):
        pytest.skip("the probe needs a C compiler")
    library = tmp_path_factory.mktemp("peak") / "int8_peak.so"
    source = Path(__file__).with_name("int8_peak.c")
    command = ["cc", "-O2", "-march=native", "-shared", "-fPIC", source, "-o", library]
    compiled = subprocess.run(command, capture_output=True, text=True)
    if compiled.returncode:
        pytest.skip(f"the probe does not compile here: {compiled.stderr}")
    spin = ctypes.CDLL(library).spin  # ctypes releases the GIL
    spin.argtypes, spin.restype = [ctypes.c_long], ctypes.c_double
    rounds = 20_000_000

    def measure():
        with ThreadPoolExecutor(CORES) as pool:
            seconds = best_time(lambda: list(pool.map(spin, [rounds] * CORES)), rounds=5)
        return CORES * spin(rounds) / seconds

    return measure


@pytest.mark.parametrize("name", ["packages", "fashion"])
def test_share_of_int8_peak(benchmark, dataset, figure, measure_peak, name):
    """Brute force on a built index, so that no skipped pair is counted as work."""
    X, Q = split(dataset(name)[0])
    index = fp.Index(X, algorithm="brute")
    answers.check_knn(X, Q, 5, "euclidean", index.query(Q, k=5))
    before = measure_peak()  # and after, or one slow spell could flatter the search
    benchmark.pedantic(index.query, (Q,), {"k": 5}, rounds=5)
    peak = max(before, measure_peak())
    rate = 2 * X.size * len(Q) / benchmark.stats.stats.min
    benchmark.extra_info.update(operations_a_second=rate, peak=peak)
    detail = f"{rate / 1e9:.0f} of {peak / 1e9:.0f} GOPS"
    figure(100 * rate / peak, unit="%", at_least=60, detail=detail)
