import datasets
import numpy as np
import pytest
import reference
from checks import assert_same

import fastproto as fp


def assert_risk(X, y, metric="euclidean", **options):
    found = fp.risk(X, y, metric=metric, **options)
    assert_same(
        [getattr(found, name) for name in reference.Risk._fields], reference.risk(X, y, metric)
    )


@pytest.mark.parametrize("metric", reference.METRICS)
@pytest.mark.parametrize("width", [2, 37])
@pytest.mark.parametrize("kind", datasets.KINDS)
def test_equals_the_definition(kind, width, metric):
    assert_risk(*datasets.labelled(kind, 300, width), metric)


@pytest.mark.parametrize("width", [2, 19])
@pytest.mark.parametrize("classes", [2, 33, 70, 300, 1500])
def test_many_classes_on_many_threads(classes, width):
    assert_risk(*datasets.labelled("clustered", 1500, width, classes), n_jobs=3)


@pytest.mark.parametrize("width", [5, 37])
@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8", "int64", "bool"])
def test_any_type(dtype, width):
    X, y = datasets.labelled("uniform", 200, width)
    assert_risk(datasets.as_dtype(X, dtype), y)


def test_no_ally_or_an_enemy_at_no_distance_is_infinite():
    risk = fp.risk([[0], [0], [0], [4], [9]], ["a", "a", "b", "a", "c"])
    assert risk.ratio.tolist() == [np.inf, np.inf, np.inf, 1, np.inf]
    assert risk.ally.tolist() == [1, 0, -1, 0, -1]
    assert risk.enemy.tolist() == [2, 2, 0, 2, 3]
