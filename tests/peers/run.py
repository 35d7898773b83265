"""Run the tests that scikit-learn, imbalanced-learn and SciPy ship against fastproto's drop-ins.

    python tests/peers/run.py [SUITE ...] [-- PYTEST OPTIONS]

Each suite has its own process, as it replaces classes in the peer's modules.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from suites import SUITES

HERE = Path(__file__).resolve().parent


def passes(name, options):
    print(f"== {name}", flush=True)
    # The checkout comes first, as it does for `python -m pytest`.
    path = [str(HERE), os.getcwd(), *filter(None, [os.environ.get("PYTHONPATH")])]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "substitution", "-p", "no:cacheprovider"]
    command += ["--disable-warnings", f"--suite={name}", *options]
    command += ["--pyargs", *SUITES[name].least_calls]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(path),
        "SKLEARN_RUN_FLOAT32_TESTS": "1",
    }
    # An empty folder keeps this project's pytest settings away from the peers' tests.
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run(command, cwd=folder, env=environment).returncode == 0


def main(arguments):
    split = arguments.index("--") if "--" in arguments else len(arguments)
    names, options = arguments[:split] or list(SUITES), arguments[split + 1 :]
    if unknown := set(names) - set(SUITES):
        sys.exit(f"unknown suite {', '.join(unknown)}: choose from {', '.join(SUITES)}")
    if failed := [name for name in names if not passes(name, options)]:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
