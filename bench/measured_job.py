"""Run one job in a fresh process, and print its time and memory as JSON. Linux only."""

import json
import re
import sys
import time
import tracemalloc
import zlib
from pathlib import Path

import numpy as np

import fastproto as fp


def resident(name):
    return 1024 * int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def main(folder, method, mapped=False, traced=False, **options):
    before = resident("VmRSS")
    X, y = (np.load(f"{folder}/{name}.npy", mmap_mode="r" if mapped else None) for name in "Xy")
    job = fp.edit if method == "wilson" else fp.condense
    if traced:
        tracemalloc.start()
    began = time.perf_counter()
    kept = job(X, y, method=method, **options).indices
    return {
        "seconds": time.perf_counter() - began,
        "resident": resident("VmHWM") - before,  # the data included
        "allocated": tracemalloc.get_traced_memory()[1],
        "kept": len(kept),
        "checksum": zlib.crc32(kept),
    }


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
