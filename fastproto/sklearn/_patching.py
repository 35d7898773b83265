"""Putting all of scikit-learn's neighbour searches on the engine, and taking them off again.

Methods are replaced, not classes, so the order of imports does not matter, and estimators that
inherit their search, such as `LocalOutlierFactor`, are reached too.
"""

from contextlib import ExitStack

from sklearn.neighbors import KNeighborsClassifier
from sklearn.neighbors._base import KNeighborsMixin, NeighborsBase, RadiusNeighborsMixin

from fastproto.sklearn._methods import Fitting, NearestSearch, RadiusSearch, Voting

_REPLACEMENTS = {
    NeighborsBase: Fitting,
    KNeighborsMixin: NearestSearch,
    RadiusNeighborsMixin: RadiusSearch,
    KNeighborsClassifier: Voting,
}

# What each replaced attribute was, or None if the class had no such attribute.
_originals: dict[tuple[type, str], object] = {}


def patch() -> ExitStack:
    """Run scikit-learn's neighbour searches on the engine, in this process, until `unpatch()`.

    As `with patch():`, it ends by leaving things as it found them.
    """
    restore = ExitStack()
    if not _originals:
        restore.callback(unpatch)
        for target, replacement in _REPLACEMENTS.items():
            for name, method in vars(replacement).items():
                if not name.startswith("__"):
                    _originals[target, name] = vars(target).get(name)
                    setattr(target, name, method)
    return restore


def unpatch() -> None:
    """Undo `patch()`. Estimators that were fitted meanwhile keep working."""
    while _originals:
        (target, name), original = _originals.popitem()
        if original is None:
            delattr(target, name)
        else:
            setattr(target, name, original)
