"""scikit-learn's neighbour estimators and trees, on fastproto's engine.

Import them from here instead of `sklearn.neighbors`, or call `patch()` and change nothing else.
"""

from fastproto._extras import needs

with needs("sklearn"):
    from fastproto.sklearn._neighbors import (
        KNeighborsClassifier,
        KNeighborsRegressor,
        KNeighborsTransformer,
        NearestNeighbors,
        RadiusNeighborsTransformer,
    )
    from fastproto.sklearn._patching import patch, unpatch
    from fastproto.sklearn._prototypes import PrototypeClassifier
    from fastproto.sklearn._trees import BallTree, KDTree

__all__ = [
    "BallTree",
    "KDTree",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "PrototypeClassifier",
    "RadiusNeighborsTransformer",
    "patch",
    "unpatch",
]
