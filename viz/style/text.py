"""Users' text, fit for one line of a picture."""

import unicodedata
import warnings
from functools import cache
from importlib.metadata import distribution

from PIL import ImageFont

from dlfc.compiler.base.notation import printable, shorten

LONGEST_LINE = 36  # characters
NOT_IN_XML = {0xFFFE: "\ufffd", 0xFFFF: "\ufffd"}
FAMILY = "DejaVu Sans"
SUBSTITUTES = ("Verdana", "Helvetica", "Arial")  # for a reader of an SVG who lacks it
SMALL = 9.0  # points; no text is smaller
NORMAL = 10.0
UNITS_PER_EM = 2048
FIRST_INDIC = "\u0900"  # DejaVu has few of the scripts from here on


def safe_text(text: str, width: int = LONGEST_LINE) -> str:
    return printable(shorten(text, width)).translate(NOT_IN_XML)


def text_width(text: str, size: float, bold: bool = False) -> float:
    return size * sum(_advance(character, bold) for character in text)


def font_file(bold: bool) -> str:
    # Found without importing matplotlib, which would take longer than drawing an SVG does.
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return str(distribution("matplotlib").locate_file(f"matplotlib/mpl-data/fonts/ttf/{name}"))


@cache
def _advance(character: str, bold: bool) -> float:
    """In ems. A character that another font will supply is given plenty of room."""
    width = _font(bold).getlength(character) / UNITS_PER_EM
    if unicodedata.east_asian_width(character) in "WF":
        return 1.05 if character.isalpha() else 1.3
    if character >= FIRST_INDIC and unicodedata.category(character) == "Lo":
        return max(width, 1.0)
    return width


@cache
def _font(bold: bool) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(font_file(bold), UNITS_PER_EM, layout_engine=ImageFont.Layout.BASIC)


class MissingGlyphWarning(UserWarning):
    """A PNG or a PDF shows a placeholder for some characters."""


def warn_of_missing_glyphs(missing: str) -> None:
    if missing:
        warnings.warn(
            f"no installed font has a glyph for {shorten(missing, 20)}; install one that has, "
            "or save as SVG, which uses the reader's fonts",
            MissingGlyphWarning,
            stacklevel=4,  # the line that asked for the file
        )
