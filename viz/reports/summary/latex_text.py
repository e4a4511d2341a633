"""Any text, written so that LaTeX prints it and obeys none of it."""

from dlfc.compiler.base.notation import printable

_REPLACEMENTS = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after `\\` or `\item`, a bracket or a star would start an argument
        "]": "{]}",
        "*": "{*}",
        "`": r"\textasciigrave{}",
        "×": r"\ensuremath{\times}",
        "−": r"\ensuremath{-}",
        "→": r"\ensuremath{\to}",
        "⌊": r"\ensuremath{\lfloor}",
        "⌋": r"\ensuremath{\rfloor}",
        "⌈": r"\ensuremath{\lceil}",
        "⌉": r"\ensuremath{\rceil}",
        "…": r"\dots{}",
    }
)


def escaped(text: str) -> str:
    return printable(text).translate(_REPLACEMENTS)
