"""The reference judges everything else, so it is first held to known answers itself."""

import datasets
import numpy as np
import pytest
import reference


def test_ten_point_example():
    first = [180, 33, 99, 224, 144, 176, 72, 165, 82, 220]
    second = [114, 41, 78, 180, 97, 132, 97, 154, 163, 181]
    X, y = np.column_stack([first, second]), [0, 0, 1, 1, 1, 1, 2, 2, 2, 2]
    assert reference.stolp(X, y).tolist() == [0, 3, 9, 5, 7, 2, 1, 6, 4]
    assert reference.stolp_pairwise(X, y).tolist() == [3, 9, 5, 7, 0, 4, 1, 6, 2]


@pytest.mark.parametrize("method", ["stolp", "hart", "fcnn"])
def test_known_answers(real_data, expected, method):
    X, y = real_data("banana")
    found = reference.summary(reference.condense(X, y, method))
    found["conflicts"] = reference.duplicates(X, y).conflicts.tolist()
    assert found == expected["banana"][f"condense {method}"]


@pytest.mark.parametrize("kind", datasets.KINDS)
def test_generated_data_is_valid_for_every_metric(kind):
    X, y = datasets.labelled(kind, 50, 3)
    assert np.abs(X).max() <= 1e150
    assert np.isfinite(reference.points(X, "cosine")).all()
    assert set(y) == {0, 1, 2}
