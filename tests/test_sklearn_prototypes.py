"""`PrototypeClassifier` is the library's own methods behind scikit-learn's interface."""

import pickle

import datasets
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastproto as fp
from fastproto.sklearn import PrototypeClassifier

X, Y = datasets.labelled("uniform", 300, 3)
Q = datasets.make("uniform", 50, 3, seed=7)


@parametrize_with_checks(
    [PrototypeClassifier(), PrototypeClassifier("wilson"), PrototypeClassifier(size=0.5)]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("options", "choose"),
    [
        ({}, lambda: fp.condense(X, Y)),
        ({"max_risk": 2, "tolerance": 0.1}, lambda: fp.condense(X, Y, max_risk=2, tolerance=0.1)),
        (
            {"method": "fcnn", "edit": "wilson", "metric": "cosine"},
            lambda: fp.condense(X, Y, method="fcnn", edit="wilson", metric="cosine"),
        ),
        (
            {"method": "holdout", "editor_neighbors": 3, "random_state": 4},
            lambda: fp.edit(X, Y, method="holdout", k=3, random_state=4),
        ),
        ({"size": 0.1, "min_per_class": 2}, lambda: fp.select(X, Y, 0.1, min_per_class=2)),
    ],
)
def test_equals_the_library(options, choose):
    classifier = PrototypeClassifier(n_neighbors=3, **options).fit(X, Y)
    selection = choose()
    assert_array_equal(classifier.selection_.indices, selection.indices)
    restored = pickle.loads(pickle.dumps(classifier))
    assert_array_equal(restored.predict(Q), fp.Model(X, Y, selection, k=3).predict(Q))


@pytest.mark.parametrize("reject", ["diameter", 0.95])
def test_reject(reject):
    labels = np.array(["a", "b", "c"])[Y]
    classifier = PrototypeClassifier(reject=reject, unknown_label="none").fit(X, labels)
    row = classifier.selection_.indices[0]
    queries = [X[row], X[row] + 100]
    assert classifier.predict(queries).tolist() == [labels[row], "none"]
    assert classifier.is_unknown(queries).tolist() == [False, True]


def test_grid_search_over_a_pipeline():
    grid = [{"prototypeclassifier__method": ["hart", "wilson"]}, {"prototypeclassifier__size": [9]}]
    pipeline = make_pipeline(StandardScaler(), PrototypeClassifier(random_state=None))
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(X, Y)
    assert search.best_score_ > 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "hart", "size": 10}, "size does not apply to method='hart'"),
        ({"size": 10, "prune": True}, "prune does not apply to method='select'"),
        ({"method": "select"}, "needs a size"),
        ({"method": "stolpe"}, "'stolp'"),
    ],
)
def test_options_that_would_do_nothing_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        PrototypeClassifier(**options).fit(X, Y)


def test_the_seed_reaches_the_editor_before_a_condenser():
    fitted = PrototypeClassifier(edit="holdout", random_state=5).fit(X, Y)
    edited = fp.edit(X, Y, method="holdout", random_state=5)
    assert_array_equal(fitted.selection_.indices, fp.condense(X, Y, edit=edited).indices)


def test_boolean_labels_can_be_scored_beside_unknown_rows():
    truth = X[:, 0] > 0.5
    classifier = PrototypeClassifier(reject="diameter").fit(X, truth)
    assert classifier.score(np.vstack([X[:3], X[:1] + 99]), truth[:4]) == 0.75
