"""The examples in the manual and in the docstrings run."""

import doctest
import importlib
import re
from pathlib import Path

import pytest
from checks import run_python

import fastproto as fp

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC = [getattr(fp, name) for name in fp.__all__]
MODULES = sorted({thing.__module__ for thing in PUBLIC if callable(thing)})


def examples(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S))


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("page.py").write_text(examples(page))
    process = run_python("page.py")
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples_give_what_they_show(module):
    assert doctest.testmod(importlib.import_module(module)).failed == 0
