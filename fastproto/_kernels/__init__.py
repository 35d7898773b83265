"""The compiled kernels, and the choice of their build.

Kernels take a range of rows and start no threads. `engine.pyx` lists them in reading order:

- Arithmetic: `lanes`, `metrics`, `rows` (the caller's data), `distances` (the exact distance),
  and its short cut for `bytes`.
- Results: `hits` (lists), their `ordering` and its `network`, and the k best, by `collector` and
  `insertion`.
- The index: `tree`, grown by `branch` with `box_split`, or with `centres` and `ball_split`. Wide
  data is held as `codes`, after `spreading` if it is spiky. Repeated rows hide as `twins`.
- Searching: a `walk` takes a group of queries from their `homes`, and a first `ranking` there,
  through the `traversal`, pruned by the `rules`. Stragglers go on `alone`. Each leaf gets the exact
  `scan`, or the byte `screen`, with `guesses` at its bound, and a check of its `survivors`.
  `search` drives it and may fill `lists`, `quick` does so for a few queries and `mutual` for all
  rows, and `reach` turns it round. `pairs` finds close pairs.
- Condensing: `duplicates`, `labels` and exact `sums` prepare it. The shared `growth` state holds
  prototypes' `claims` on rows, and has its `sweeps`, which pick `winners`. An `offerer` finds new
  claims, in boxes by `shadows` (also on a `stored` tree), and `lookahead` finds them early on wide
  data. Then `pruning`, and for pairs of classes, their `gaps` and the `entries` of their `duels`.
- Editing: `votes`, `dealing`.
- Selecting: the `contest` that weighs swaps, and the `squeeze` that makes a subset compact.

A function named `..._in` is inlined into callers that pass it constants, which specialises it.
"""

import importlib
import importlib.util
import os
from typing import TYPE_CHECKING

from fastproto._kernels.cpu import supported


def available_isas() -> list[str]:
    """The builds that are installed and that this machine can run, fastest first."""
    return [name for name in supported() if importlib.util.find_spec(f"{__name__}.builds.{name}")]


isa = os.environ.get("FASTPROTO_ISA") or available_isas()[0]
if isa not in available_isas():
    raise ImportError(f"FASTPROTO_ISA is {isa!r}, but this machine can run {available_isas()}")

if TYPE_CHECKING:
    from fastproto._kernels import engine as kernels
else:
    kernels = importlib.import_module(f"{__name__}.builds.{isa}")

__all__ = ["available_isas", "isa", "kernels"]
