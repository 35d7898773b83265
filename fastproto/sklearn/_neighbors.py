"""The drop-in estimators.

Each takes its parent's parameters, but `n_jobs=None` means every core, and the engine chooses
its own algorithm and leaf size, as results do not depend on them.
"""

from sklearn import neighbors

from fastproto.sklearn._methods import Fitting, NearestSearch, RadiusSearch, Voting


class NearestNeighbors(Fitting, NearestSearch, RadiusSearch, neighbors.NearestNeighbors):
    """`sklearn.neighbors.NearestNeighbors` on the engine; `backend_` says which ran."""


class KNeighborsClassifier(Fitting, NearestSearch, Voting, neighbors.KNeighborsClassifier):
    """`sklearn.neighbors.KNeighborsClassifier` on the engine; `backend_` says which ran."""


class KNeighborsRegressor(Fitting, NearestSearch, neighbors.KNeighborsRegressor):
    """`sklearn.neighbors.KNeighborsRegressor` on the engine; `backend_` says which ran."""


class KNeighborsTransformer(Fitting, NearestSearch, neighbors.KNeighborsTransformer):
    """`sklearn.neighbors.KNeighborsTransformer` on the engine; `backend_` says which ran."""


class RadiusNeighborsTransformer(Fitting, RadiusSearch, neighbors.RadiusNeighborsTransformer):
    """`sklearn.neighbors.RadiusNeighborsTransformer` on the engine; `backend_` says which ran."""
