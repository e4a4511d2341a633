"""How matplotlib writes a file, for diagrams and plots alike."""

import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from dlfc.viz.style.text import FAMILY, font_file

POINTS_PER_INCH = 72
DOTS_PER_INCH = 200
SETTINGS = {
    "pdf.fonttype": 42,  # TrueType, which can be searched and which publishers ask for
    "pdf.use14corefonts": False,
    "savefig.bbox": None,
    "text.hinting": "no_hinting",  # hinting would change the widths that were measured
}
# A date would make two files of the same picture differ.
UNDATED: dict[str, dict[str, None]] = {
    "png": {},
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}


def fonts_for(regular: Iterable[str], bold: Iterable[str]) -> tuple[list[str], str]:
    """DejaVu Sans, then installed families for what it lacks; and what they all lack."""
    missing = _lacking(font_file(bold=False), set("".join(regular)))
    missing |= _lacking(font_file(bold=True), set("".join(bold)))
    families = [FAMILY]
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.fname):
        if not missing:
            break
        if font.name.startswith("Last Resort"):  # its glyphs only name a script
            continue
        if (rest := _lacking(font.fname, missing)) != missing:
            families.append(font.name)
            missing = rest
    return families, "".join(sorted(missing))


@contextmanager
def quiet_about_fonts() -> Iterator[None]:
    """The caller reports missing glyphs once, and a fallback font without a bold is no news."""

    def is_news(record: logging.LogRecord) -> bool:
        return "font weight" not in record.getMessage()

    log = logging.getLogger(font_manager.__name__)
    log.addFilter(is_news)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            yield
    finally:
        log.removeFilter(is_news)


def _lacking(font_path: str, characters: set[str]) -> set[str]:
    try:
        font = FT2Font(font_path)
    except (OSError, RuntimeError):  # removed since matplotlib made its list, or damaged
        return characters
    return {character for character in characters if not font.get_char_index(ord(character))}
