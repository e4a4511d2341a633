"""The worked examples in the source's docstrings print what they show."""

import doctest
from importlib import import_module

import pytest

from support.networks import ROOT

PACKAGES = {"app": "dlfc"} | {top: f"dlfc.{top}" for top in ("compiler", "runtime", "viz")}


def modules_with_examples():
    for top, package in PACKAGES.items():
        for path in sorted((ROOT / top).rglob("*.py")):
            if ">>> " in path.read_text(encoding="utf-8"):
                parts = path.relative_to(ROOT / top).with_suffix("").parts
                yield ".".join([package, *parts]).removesuffix(".__init__")


@pytest.mark.parametrize("name", list(modules_with_examples()))
def test_the_examples_of_a_module(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # an example may write files
    results = doctest.testmod(import_module(name), verbose=False, report=False)
    assert results.attempted, "its examples stand where doctest does not look for them"
    assert not results.failed
