import numpy as np
import pytest

from fastproto import _shuffle


@pytest.mark.parametrize("kind", ["PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64"])
@pytest.mark.parametrize("step", [7, 2**18])
def test_it_is_numpys_permutation_and_leaves_the_generator_likewise(kind, step, monkeypatch):
    monkeypatch.setattr(_shuffle, "STEP", step)
    ours, theirs = (np.random.Generator(getattr(np.random, kind)(5)) for _ in range(2))
    for count in [*range(20), 255, 256, 257, 513, 70_000]:
        rows = 3 * np.arange(count)
        assert np.array_equal(_shuffle.shuffled(rows, ours), theirs.permutation(rows))
    assert ours.random() == theirs.random()
