"""`dlfc fmt` in Python."""

from pathlib import Path

from dlfc.compiler.base.files import PathLike, file_errors, write_whole
from dlfc.compiler.frontend.formatter import format_text
from dlfc.compiler.frontend.loader import read_text

__all__ = ["format_file", "format_text"]


def format_file(path: PathLike, *, check: bool = False) -> bool:
    """Format a `.dl` file in place, and say whether that changed it.

    With `check`, only say whether it would. A file that needs no change is not written.
    """
    with file_errors("read", path):
        text = read_text(Path(path))
    formatted = format_text(text, str(path))
    if formatted != text and not check:
        write_whole(path, formatted.encode())
    return formatted != text
