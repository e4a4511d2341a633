"""The warning about characters that no installed font can show."""

import warnings

from dlfc.compiler.base.notation import shorten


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
