"""The lessons and the notebook still run, and print what they show."""

import re
import runpy
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from support.networks import ROOT

SCRIPT = runpy.run_path(str(ROOT / "docs" / "make_tutorial.py"))
LESSONS = [
    pytest.param(path, id=path.stem, marks=[pytest.mark.slow] * ("charts" in path.stem))
    for path in SCRIPT["LESSONS"]
]


def wording(text):
    """Trained figures depend on the processor, and so do the bars and spaces that go with them."""
    return re.findall(r"[A-Za-z]{2,}", text)


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lesson(lesson, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = lesson.read_text(encoding="utf-8")
    today = SCRIPT["rerun"](shown, offline=True)
    compared = wording if "dlfc train" in shown else str
    assert compared(today) == compared(shown), "run docs/make_tutorial.py"
    if SCRIPT["NEEDS_A_DOWNLOAD"] not in shown:
        assert all(Path(name).exists() for name in SCRIPT["pictures_of"](shown))


def test_the_notebook(tmp_path):
    notebook = nbformat.read(SCRIPT["TUTORIAL"] / "python.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [cell.outputs[-1].data for cell in notebook.cells if cell.cell_type == "code"]
    assert "image/svg+xml" in shown[0]
    assert "text/html" in shown[1]
    assert float(shown[3]["text/plain"]) > 0.9
