"""Start whole programs, as a user would."""

import os
import subprocess
import sys
from pathlib import Path

import fastproto as fp


def python(*words, **variables):
    subprocess.run(
        [sys.executable, *map(str, words)],
        cwd=Path(fp.__file__).parents[1],
        env=os.environ | variables,
        check=True,
        stdout=subprocess.DEVNULL,
    )


def command(*words):
    python("-m", "fastproto", *words)
