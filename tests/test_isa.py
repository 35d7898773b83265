"""Every build that this machine can run gives the definition's results."""

from pathlib import Path

import pytest
from checks import run_python

import fastproto as fp

FILES = ["distances", "index", "margins", "ordering", "batches", "condense"]
# The tests that lean on lane arithmetic. `FASTPROTO_ISA=avx2 pytest` runs all of them on one build.
CHOSEN = "test_distances or test_margins or any_type or any_width or every_k or known_answers"
CHOSEN += " or test_ordering or test_batches"


@pytest.mark.parametrize("isa", fp.available_isas())
def test_a_build_can_be_forced(isa):
    process = run_python("-c", "import fastproto; print(fastproto.isa)", FASTPROTO_ISA=isa)
    assert process.stdout.strip() == isa, process.stderr


@pytest.mark.parametrize("isa", [isa for isa in fp.available_isas() if isa != fp.isa])
def test_the_other_builds_pass_the_exactness_tests(isa):
    files = [str(Path(__file__).with_name(f"test_{name}.py")) for name in FILES]
    process = run_python(
        "-m", "pytest", "-qx", "-pno:cacheprovider", "-k", CHOSEN, *files, FASTPROTO_ISA=isa
    )
    assert process.returncode == 0, process.stdout + process.stderr


def test_the_fastest_build_is_the_default():
    process = run_python("-c", "import fastproto; print(fastproto.isa)", FASTPROTO_ISA="")
    assert process.stdout.strip() == fp.available_isas()[0], process.stderr


def test_an_unknown_build_is_refused_with_the_choices():
    process = run_python("-c", "import fastproto", FASTPROTO_ISA="avx9000")
    assert process.returncode != 0
    assert all(name in process.stderr for name in ["avx9000", *fp.available_isas()])
