"""A pytest plugin that makes a peer's shipped tests run against fastproto.

It swaps the classes before collection, marks the expected failures, and counts each test file's
calls to the engine, so that falling back to the peer cannot pass for us.
"""

import functools
import importlib
from collections import Counter
from fnmatch import fnmatchcase

import pytest
from suites import SUITES

import fastproto
import fastproto.sklearn

engine_calls = Counter()


def pytest_addoption(parser):
    parser.addoption("--suite", choices=SUITES, required=True)


def pytest_configure(config):
    suite = SUITES[config.option.suite]
    if suite.patch:
        fastproto.sklearn.patch()
    for ours, modules in suite.replace.items():
        ours = importlib.import_module(ours)
        for module in map(importlib.import_module, modules):
            for name in set(ours.__all__) & set(vars(module)):
                # SciPy names its tests after each class, so an alias would name two alike.
                if getattr(ours, name).__name__ == name:
                    setattr(module, name, getattr(ours, name))


@pytest.fixture(autouse=True)
def count_engine_calls(request, monkeypatch):
    def counted(method):
        @functools.wraps(method)
        def call(*args, **kwargs):
            answer = method(*args, **kwargs)
            engine_calls[request.module.__name__] += 1
            return answer

        return call

    for name in ("query", "query_radius"):
        monkeypatch.setattr(fastproto.Index, name, counted(getattr(fastproto.Index, name)))


def pytest_collection_modifyitems(config, items):
    suite = SUITES[config.option.suite]
    for item in items:
        name = item.name if item.cls is None else f"{item.cls.__name__}::{item.name}"
        for reason, patterns in suite.expected_failures.items():
            # "[" opens a test's parameters here, not a set of characters.
            if any(fnmatchcase(name, pattern.replace("[", "[[]")) for pattern in patterns):
                item.add_marker(pytest.mark.xfail(reason=reason, strict=True))


def pytest_sessionfinish(session):
    for module, least in SUITES[session.config.option.suite].least_calls.items():
        enough = engine_calls[module] >= least
        verdict = "" if enough else f": FAILED, expected at least {least}"
        print(f"\n{engine_calls[module]:7} engine calls in {module}{verdict}", end="")
        if not enough:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
