"""How a voter's margin scores: a sigmoid, as wide as the data's own margins suggest."""

import numpy as np
from numpy.typing import NDArray

from fastproto._contest import ALLY, FOE, Canvass, Curve
from fastproto._kernels import kernels

WIDEST = 8 * kernels.OCTAVE
NARROWEST = kernels.OCTAVE // 256
LOG_OF_TWO = 0.6932
TAIL = 4  # the sigmoid is flat from this many of its scales


def curve_for(canvass: Canvass) -> Curve:
    """Too sharp a curve fits the noise, and too soft a one spends rows on what is right already.

    Two lengths bound the doubt in a margin: by how much the wrong voters are wrong, which vanishes
    as a clean boundary is learnt, and the spacing of the nearest foes, which falls with dimension.
    """
    first, last = kernels.levels_of(canvass.first), kernels.levels_of(canvass.last)
    margins = first[FOE] - first[ALLY]
    scale = 0.7 * float(np.median(last[FOE] - first[FOE]))
    if (margins < 0).any():
        scale = min(scale, 0.5 * float(np.median(-margins[margins < 0])))
    return sigmoid(min(max(int(TAIL * scale), NARROWEST), WIDEST))


def sigmoid(band: int) -> Curve:
    shift = band.bit_length() - 9
    margins = (np.arange((2 * band >> shift) + 1) << shift) - band
    scores = np.rint(2**14 / (1 + _exp(-TAIL * margins / band))).astype(np.int32)
    ratio = _exp(np.array(band / kernels.OCTAVE * LOG_OF_TWO))
    return Curve(scores, band, shift, float(ratio))


def _exp(x: NDArray[np.float64]) -> NDArray[np.float64]:
    """Roughly. NumPy's own differs between machines in its last bit, and products do not."""
    result = 1 + x / 1024
    for _ in range(10):
        result = result * result
    return result
