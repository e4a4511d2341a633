"""Users' text, fit for one line of a picture."""

from dlfc.compiler.base.notation import printable, shorten

LONGEST_LINE = 36  # characters
NOT_IN_XML = {0xFFFE: "\ufffd", 0xFFFF: "\ufffd"}


def plain(text: str, width: int = LONGEST_LINE) -> str:
    return printable(shorten(text, width)).translate(NOT_IN_XML)
