"""Exact nearest neighbours, and the prototype selection built on them."""

from fastproto._budget import select
from fastproto._budget.accuracy import AccuracyCurve, accuracy_curve
from fastproto._condensing import condense
from fastproto._distances import pairwise_distances
from fastproto._editing import edit
from fastproto._index import Index, Work
from fastproto._kernels import available_isas, isa
from fastproto._model import Model
from fastproto._risk import Risk, risk
from fastproto._search import Neighbours
from fastproto._selection import Selection
from fastproto._verify import verify

__version__ = "0.1.0"

__all__ = [
    "AccuracyCurve",
    "Index",
    "Model",
    "Neighbours",
    "Risk",
    "Selection",
    "Work",
    "accuracy_curve",
    "available_isas",
    "condense",
    "edit",
    "isa",
    "pairwise_distances",
    "risk",
    "select",
    "verify",
]
