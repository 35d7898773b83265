"""imbalanced-learn's neighbour-based under-samplers, on fastproto's engine.

Import them from here instead of `imblearn.under_sampling`. They keep its parameters, rules and
row order; `n_jobs=None` means every core.
"""

from fastproto._extras import needs

with needs("imblearn"):
    # First, so that the advice names this extra even when scikit-learn is missing too.
    import imblearn  # noqa: F401

    from fastproto.imblearn._cleaning import NeighbourhoodCleaningRule, TomekLinks
    from fastproto.imblearn._condensing import CondensedNearestNeighbour, OneSidedSelection
    from fastproto.imblearn._editing import (
        AllKNN,
        EditedNearestNeighbours,
        RepeatedEditedNearestNeighbours,
    )
    from fastproto.imblearn._near_miss import NearMiss
    from fastproto.imblearn._prototypes import PrototypeSampler

__all__ = [
    "AllKNN",
    "CondensedNearestNeighbour",
    "EditedNearestNeighbours",
    "NearMiss",
    "NeighbourhoodCleaningRule",
    "OneSidedSelection",
    "PrototypeSampler",
    "RepeatedEditedNearestNeighbours",
    "TomekLinks",
]
