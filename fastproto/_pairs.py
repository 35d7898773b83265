"""The pairs of an index's own rows that lie within a radius."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from fastproto._index import Index
from fastproto._kernels import kernels
from fastproto._parallel import run_ranges
from fastproto._validation import check_radii


def pairs_within(index: Index, r: float) -> NDArray[np.intp]:
    """Each pair once, as (lower row, higher row), in an order that depends on the tree."""
    find = partial(kernels.pairs_within, index._tree, check_radii(r, 1).item())
    parts = run_ranges(
        lambda start, stop: (start, find(start, stop)),
        len(index),
        index._crew.threads,
        seconds_each=5e-8,
        grain=64,
    )
    return np.concatenate([part for _, part in sorted(parts)], dtype=np.intp)
