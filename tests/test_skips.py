"""In CI, a test that is skipped for an unexpected reason fails."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from support.networks import ROOT

MARKED_AND_CALLED = """
import pytest

def test_passes(): pass

@pytest.mark.skip(reason="no GPU")
def test_marked(): pass

def test_called(): pytest.skip("no network")

@pytest.mark.xfail
def test_known_to_fail(): assert False
"""
WHOLE_FILE = "import pytest\npytest.skip('no browser', allow_module_level=True)"


@pytest.mark.parametrize(
    ("expected", "workers", "unexpected"),
    [
        (None, 0, set()),
        ("no GPU\nno network\nno browser", 2, set()),
        ("no GPU", 2, {"no network", "no browser"}),
        ("no network\nno browser\nGPU", 0, {"no GPU"}),
        ("no GPU\nno network", 0, {"no browser"}),
    ],
)
def test_only_the_listed_reasons_pass(tmp_path, expected, workers, unexpected):
    shutil.copy(ROOT / "tests" / "conftest.py", tmp_path)
    (tmp_path / "test_one.py").write_text(MARKED_AND_CALLED)
    (tmp_path / "test_two.py").write_text(WHOLE_FILE)
    environment = {name: value for name, value in os.environ.items() if name != "EXPECTED_SKIPS"}
    if expected is not None:
        environment["EXPECTED_SKIPS"] = expected
    command = [sys.executable, "-m", "pytest", "-n", str(workers)]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert set(re.findall(r"(?m)^skipped for .*: (.*)", result.stdout)) == unexpected
    assert (result.returncode != 0) == bool(unexpected)


def test_ci_expects_only_reasons_that_some_test_gives():
    script = (ROOT / ".ci" / "run").read_text(encoding="utf-8")
    reasons = re.search(r'export EXPECTED_SKIPS="([^"]+)"', script)[1].splitlines()
    tests = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("*.py"))
    assert [reason for reason in reasons if f'reason="{reason}"' not in tests] == []
