"""Unchanged programs give the same answers under `patch()`, and the engine does their searches."""

import datasets
import numpy as np
import pytest
from imblearn.over_sampling import ADASYN, SMOTE
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import DBSCAN, SpectralClustering
from sklearn.manifold import TSNE, Isomap
from sklearn.neighbors import (
    KNeighborsClassifier,
    LocalOutlierFactor,
    NearestNeighbors,
    RadiusNeighborsClassifier,
)

import fastproto as fp
from fastproto.sklearn import patch, unpatch

X, Y = datasets.labelled("uniform", 200, 3, classes=4, noise=0.3)
RARE = (Y == 0).astype(int)

PROGRAMS = {
    "DBSCAN": lambda: DBSCAN(0.15).fit_predict(X),
    "LocalOutlierFactor": lambda: LocalOutlierFactor().fit(X).negative_outlier_factor_,
    "novelty": lambda: LocalOutlierFactor(novelty=True).fit(X[50:]).score_samples(X[:50]),
    "TSNE": lambda: TSNE(perplexity=5, max_iter=250, random_state=0).fit_transform(X[:50]),
    "Isomap": lambda: Isomap(n_neighbors=8).fit(X).dist_matrix_,
    "SpectralClustering": lambda: SpectralClustering(
        3, affinity="nearest_neighbors", random_state=0
    ).fit_predict(X),
    "SMOTE": lambda: SMOTE(random_state=0).fit_resample(X, RARE)[0],
    "ADASYN": lambda: ADASYN(random_state=0).fit_resample(X, RARE)[0],
    "brute vote": lambda: KNeighborsClassifier(algorithm="brute").fit(X, Y).predict(X),
    "radius vote": lambda: RadiusNeighborsClassifier(0.3).fit(X, Y).predict(X),
}


@pytest.fixture
def searches(monkeypatch):
    """A list that grows with each answer from the engine."""
    answers = []

    def recorded(method):
        def search(*args, **kwargs):
            answers.append(method(*args, **kwargs))
            return answers[-1]

        return search

    monkeypatch.setattr(fp.Index, "query", recorded(fp.Index.query))
    monkeypatch.setattr(fp.Index, "query_radius", recorded(fp.Index.query_radius))
    yield answers
    unpatch()


@pytest.mark.parametrize("name", PROGRAMS)
def test_same_answer_from_the_engine(name, searches):
    expected = PROGRAMS[name]()
    assert not searches
    with patch():
        assert_allclose(PROGRAMS[name](), expected, rtol=1e-9, strict=True)
    assert searches


def test_unpatch_restores_every_class(searches):
    classes = LocalOutlierFactor.__mro__ + KNeighborsClassifier.__mro__ + NearestNeighbors.__mro__
    before = [dict(vars(each)) for each in classes]
    patch()
    patch()
    assert LocalOutlierFactor().fit(X).backend_ == "fastproto"
    unpatch()
    unpatch()
    assert [dict(vars(each)) for each in classes] == before


def test_a_block_leaves_things_as_it_found_them(searches):
    with pytest.raises(ZeroDivisionError), patch():
        with patch():
            pass
        assert NearestNeighbors().fit(X).backend_ == "fastproto"
        raise ZeroDivisionError
    assert not hasattr(NearestNeighbors().fit(X), "backend_")


@pytest.mark.parametrize("algorithm", ["auto", "brute"])
def test_estimators_cross_the_patch_in_both_directions(algorithm):
    def answers(searcher):
        within = searcher.radius_neighbors(radius=0.2, sort_results=True)[1]
        return np.concatenate([searcher.kneighbors()[1].ravel(), *within])

    fitted_outside = NearestNeighbors(algorithm=algorithm).fit(X)
    expected = answers(fitted_outside)
    with patch():
        fitted_inside = NearestNeighbors(algorithm=algorithm).fit(X)
        assert_array_equal(answers(fitted_outside), expected)
    assert_array_equal(answers(fitted_inside), expected)
