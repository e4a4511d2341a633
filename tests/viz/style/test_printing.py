"""Characters that DejaVu Sans lacks, in the PNG and PDF files of diagrams and plots."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

from dlfc.viz import plots
from dlfc.viz.diagram import MissingGlyphWarning, draw
from dlfc.viz.style import printing
from support.drawn_networks import program

UNASSIGNED = "\U0003fff0\U0003fff1"
# This font comes with matplotlib. Like many fonts for other scripts, it has no bold face.
FALLBACK, ONLY_IN_FALLBACK = "STIXSizeFiveSym", "\u23dc"


def diagram(path, text):
    draw(replace(program("xor"), name=text)).save(path)


def plot(path, text):
    plots.save_confusion_matrix(path, np.eye(2), ["a", text], title=text)


@pytest.fixture(autouse=True)
def nothing_is_logged(caplog, monkeypatch):
    monkeypatch.setattr(printing, "FALLBACK_FAMILIES", ("Not Installed", FALLBACK))
    yield
    assert caplog.get_records("call") == []


@pytest.mark.parametrize("suffix", ["png", "pdf"])
@pytest.mark.parametrize("save", [diagram, plot])
def test_missing_glyphs_give_one_warning_at_the_line_that_saves(save, suffix, tmp_path):
    with pytest.warns(MissingGlyphWarning, match=f"for {UNASSIGNED};") as caught:
        save(tmp_path / f"picture.{suffix}", UNASSIGNED + ONLY_IN_FALLBACK)
    (warning,) = caught
    assert (warning.filename, warning.lineno) == (__file__, save.__code__.co_firstlineno + 1)
    assert (tmp_path / f"picture.{suffix}").exists()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("save", [diagram, plot])
def test_a_fallback_font_is_used_only_where_it_is_needed(save, tmp_path):
    save(tmp_path / "needed.pdf", ONLY_IN_FALLBACK)
    save(tmp_path / "latin.pdf", "latin")
    assert FALLBACK.encode() in (tmp_path / "needed.pdf").read_bytes()
    assert FALLBACK.encode() not in (tmp_path / "latin.pdf").read_bytes()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("save", [diagram, plot])
def test_an_svg_keeps_any_character_without_a_warning(save, tmp_path):
    save(tmp_path / "picture.svg", UNASSIGNED)
    assert UNASSIGNED in (tmp_path / "picture.svg").read_text(encoding="utf-8")


def test_other_warnings_are_passed_on():
    with pytest.warns(RuntimeWarning, match="overflow"), printing.one_font_warning("png"):
        warnings.warn("overflow", RuntimeWarning, stacklevel=1)
