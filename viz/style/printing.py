"""The settings and the fonts with which matplotlib writes a diagram or a plot to a file."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from matplotlib import font_manager

from dlfc.compiler.base.notation import shorten
from dlfc.viz.style.text import FAMILY, MissingGlyphWarning

POINTS_PER_INCH = 72
DOTS_PER_INCH = 200
SETTINGS = {
    "pdf.fonttype": 42,  # TrueType, which can be searched and which publishers ask for
    "pdf.use14corefonts": False,
    "savefig.bbox": None,
    "text.hinting": "no_hinting",  # hinting would change the widths that were measured
}
# A date would make two files of the same picture differ.
UNDATED = {"png": None, "pdf": {"CreationDate": None}, "svg": {"Date": None}}
# The usual fonts for the scripts that DejaVu Sans lacks, in three lines for Linux, one for macOS
# and one for Windows. matplotlib takes each character from the first family that has it.
FALLBACK_FAMILIES = (
    *("Noto Sans CJK SC", "Noto Sans SC", "Noto Sans JP", "Noto Sans KR", "WenQuanYi Micro Hei"),
    *("WenQuanYi Zen Hei", "IPAGothic", "Noto Sans Arabic", "Noto Sans Thai", "Lohit Devanagari"),
    *("Noto Sans Devanagari", "Noto Sans Bengali", "Noto Sans Tamil", "Noto Sans Telugu"),
    *("Arial Unicode MS", "PingFang SC", "Hiragino Sans", "Kohinoor Devanagari"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI", "Leelawadee UI", "Segoe UI"),
)


def font_families() -> list[str]:
    """DejaVu Sans, and then those fallback families that are installed."""
    installed = set(font_manager.fontManager.get_font_names())
    return [FAMILY, *(family for family in FALLBACK_FAMILIES if family in installed)]


@contextmanager
def one_font_warning(file_format: str) -> Iterator[None]:
    """Replace matplotlib's warning for each missing glyph by one warning for the whole file."""
    log = logging.getLogger(font_manager.__name__)
    level = log.level
    log.setLevel(logging.ERROR)  # or else it logs a line for each font that has no bold face
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", "Glyph")
            yield
    finally:
        log.setLevel(level)
    missing = set()
    for warning in caught:
        if glyph := re.match(r"Glyph (\d+)", str(warning.message)):
            missing.add(chr(int(glyph[1])))
        else:
            warnings.warn(warning.message, stacklevel=3)
    if missing and file_format != "svg":  # an SVG is shown in the reader's fonts
        warnings.warn(
            f"found no font with a glyph for {shorten(''.join(sorted(missing)), 20)}; install the "
            "Noto Sans font for that script, or save as SVG, which uses the reader's fonts",
            MissingGlyphWarning,
            stacklevel=5,  # the line that asked for the file
        )
