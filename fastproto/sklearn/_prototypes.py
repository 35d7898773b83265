"""fastproto's own methods as a scikit-learn classifier."""

from inspect import signature
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, _fit_context
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

import fastproto as fp

_CONDENSERS = {"stolp", "stolp_pairwise", "hart", "fcnn", "compact"}
_EDITORS = {"wilson", "repeated", "all_knn", "tomek", "holdout", "multiedit"}
_CONDENSING_OPTIONS = ("edit", "prune", "max_risk", "tolerance")
_SELECTING_OPTIONS = ("size", "min_per_class", "balanced")
_EDITING_OPTIONS = ("editor_neighbors",)


class PrototypeChooser:
    """The parameters that say how prototypes are chosen, shared with `PrototypeSampler`."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "method": [StrOptions({"auto", "select"} | _CONDENSERS | _EDITORS)],
        "size": [
            Interval(Integral, 1, None, closed="left"),
            Interval(Real, 0, 1, closed="neither"),
            None,
        ],
        "min_per_class": [Interval(Integral, 1, None, closed="left")],
        "balanced": ["boolean"],
        "edit": [StrOptions(_EDITORS), None],
        "prune": ["boolean"],
        "max_risk": [Interval(Real, 0, None, closed="both"), None],
        "tolerance": [Interval(Real, 0, 1, closed="left")],
        "editor_neighbors": [Interval(Integral, 1, None, closed="left"), None],
        "metric": [StrOptions({"euclidean", "cosine", "manhattan", "chebyshev"})],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        method: str = "auto",
        *,
        size: float | None = None,
        min_per_class: int = 1,
        balanced: bool = False,
        edit: str | None = None,
        prune: bool = False,
        max_risk: float | None = None,
        tolerance: float = 0.0,
        editor_neighbors: int | None = None,
        metric: str = "euclidean",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.size = size
        self.min_per_class = min_per_class
        self.balanced = balanced
        self.edit = edit
        self.prune = prune
        self.max_risk = max_risk
        self.tolerance = tolerance
        self.editor_neighbors = editor_neighbors
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _choose_prototypes(self, X: np.ndarray, y: np.ndarray) -> fp.Selection:
        method = self.method
        if method == "auto":
            method = "stolp" if self.size is None else "select"
        common: dict[str, Any] = {"metric": self.metric, "n_jobs": self.n_jobs}
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(np.iinfo(np.int32).max)
        if method in _CONDENSERS:
            options = self._only_options(_CONDENSING_OPTIONS, method)
            if self.edit is not None:  # by name, the editor would ignore the seed
                options["edit"] = fp.edit(X, y, method=self.edit, random_state=seed, **common)
            return fp.condense(X, y, method=method, **options, **common)
        if method in _EDITORS:
            k = self._only_options(_EDITING_OPTIONS, method).get("editor_neighbors")
            return fp.edit(X, y, method=method, k=k, random_state=seed, **common)
        if self.size is None:
            raise ValueError("method='select' needs a size: a count, or a fraction of the rows")
        options = self._only_options(_SELECTING_OPTIONS, method)
        weight = "balanced" if options.pop("balanced", False) else None
        return fp.select(X, y, class_weight=weight, random_state=seed, **options, **common)

    def _only_options(self, names: tuple[str, ...], method: str) -> dict[str, Any]:
        """The options that were set. One outside `names` is refused, as it would do nothing."""
        parameters = signature(PrototypeChooser).parameters
        options = {}
        for name in _CONDENSING_OPTIONS + _SELECTING_OPTIONS + _EDITING_OPTIONS:
            if getattr(self, name) == parameters[name].default:
                continue
            if name not in names:
                raise ValueError(
                    f"{name} does not apply to method={method!r}, which takes {', '.join(names)}"
                )
            options[name] = getattr(self, name)
        return options


class PrototypeClassifier(PrototypeChooser, ClassifierMixin, BaseEstimator):
    """A nearest-neighbour classifier that keeps only prototypes of its training rows.

    Parameters
    ----------
    method : a method of `fastproto.condense` or `fastproto.edit`, "select", or "auto"
        "auto" is "select" if `size` is given, and "stolp" otherwise.
    size, min_per_class : as in `fastproto.select`
    balanced : whether to select with `class_weight="balanced"`
    edit, prune, max_risk, tolerance : as in `fastproto.condense`
    editor_neighbors : the `k` of `fastproto.edit`
    n_neighbors, reject, unknown_label : the `k`, `reject` and `unknown_label` of `fastproto.Model`
    metric, random_state, n_jobs : as everywhere in fastproto

    Attributes
    ----------
    selection_ : the `fastproto.Selection` of the training rows
    model_ : the `fastproto.Model` that predicts
    classes_ : the labels, sorted
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **PrototypeChooser._parameter_constraints,
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "reject": [StrOptions({"diameter"}), Interval(Real, 0, 1, closed="right"), None],
        "unknown_label": [str, Real, None],
    }

    def __init__(
        self,
        method: str = "auto",
        *,
        size: float | None = None,
        min_per_class: int = 1,
        balanced: bool = False,
        edit: str | None = None,
        prune: bool = False,
        max_risk: float | None = None,
        tolerance: float = 0.0,
        editor_neighbors: int | None = None,
        n_neighbors: int = 1,
        reject: str | float | None = None,
        unknown_label: Any = None,
        metric: str = "euclidean",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            method,
            size=size,
            min_per_class=min_per_class,
            balanced=balanced,
            edit=edit,
            prune=prune,
            max_risk=max_risk,
            tolerance=tolerance,
            editor_neighbors=editor_neighbors,
            metric=metric,
            random_state=random_state,
            n_jobs=n_jobs,
        )
        self.n_neighbors = n_neighbors
        self.reject = reject
        self.unknown_label = unknown_label

    @_fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any) -> Self:
        """Choose the prototypes, and keep them alone."""
        X, y = validate_data(self, X, y, ensure_min_samples=2)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        self.selection_ = self._choose_prototypes(X, y)
        self.model_ = fp.Model(
            X,
            y,
            self.selection_,
            k=self.n_neighbors,
            reject=self.reject,
            unknown_label=self.unknown_label,
            n_jobs=self.n_jobs,
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's label, or `unknown_label` where the reject rule turns it away."""
        check_is_fitted(self, "model_")
        labels = self.model_.predict(validate_data(self, X, reset=False))
        # scikit-learn's metrics take booleans beside a number only as numbers.
        mark = self.model_.unknown_label
        if self.classes_.dtype == bool and labels.dtype == object and isinstance(mark, Real):
            return labels.astype(np.asarray(mark).dtype)
        return labels

    def is_unknown(self, X: Any) -> np.ndarray:
        """A mask of the rows that the reject rule turns away."""
        check_is_fitted(self, "model_")
        return self.model_.is_unknown(validate_data(self, X, reset=False))
