"""fastproto's own methods as an imbalanced-learn sampler."""

from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from fastproto.imblearn._base import Classes, RowSampler
from fastproto.sklearn._prototypes import PrototypeChooser


class PrototypeSampler(PrototypeChooser, RowSampler):
    """Keeps the rows that `fastproto.condense`, `edit` or `select` chooses, from every class.

    Its parameters are those of `fastproto.sklearn.PrototypeClassifier` that choose prototypes.

    Attributes
    ----------
    selection_ : the `fastproto.Selection`
    sample_indices_ : the kept rows, in the selection's order
    """

    _sampling_type = "bypass"
    sampling_strategy = "all"

    def _checked(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        if hasattr(getattr(X, "sparse", None), "to_dense"):
            X = X.sparse.to_dense()  # as fastproto's own functions read such a DataFrame
        return validate_data(self, X, y, order="C")

    def _choose_rows(self, X: np.ndarray, classes: Classes) -> np.ndarray:
        self.selection_ = self._choose_prototypes(X, classes.y)
        return self.selection_.indices

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.sampler_tags.sample_indices = True
        return tags
