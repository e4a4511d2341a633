"""Help for a line that tries to bring in another file, in the way of some other language."""

import re

from dlfc.compiler.base import fixes
from dlfc.compiler.base.diagnostics import Fix
from dlfc.compiler.base.source import Span

IMPORTING = re.compile(
    r"""\s*(?P<word>use|import|from|include|require|using)
    (\s+|\s*\(\s*(?=["'“‘])|(?=["'<]))["'“‘<]?
    (?P<path>[\w./\\:~-]+)(?P<rest>[^#;]*)""",
    re.IGNORECASE | re.VERBOSE,
)
FRAMEWORKS = ("torch", "torchvision", "tensorflow", "keras", "jax", "flax", "numpy", "dlfc")


def for_line_of(place: Span) -> str | None:
    """
    >>> from dlfc.compiler.base.source import Source
    >>> for_line_of(Span(Source("net.dl", 'import "parts/resnet.dl"'), 0, 6))
    'write `use parts.resnet`, at the top of the file'
    """
    match = IMPORTING.match(place.source.line_text(place.line)[:400])
    if not match or place.column - 1 > match.end():  # the mistake is in a later statement
        return None
    if match["path"].startswith(("-", ":")) or re.search("->|→", match["rest"]):
        return None  # such as a label named `use`, at the start of a chain
    name = _name_of(match["path"])
    if name.partition(".")[0] in FRAMEWORKS:
        return "there is nothing to import: every layer is built in"
    if name.endswith(".py"):
        return "`use` takes only .dl files; dlfc.from_torch reads a PyTorch module"
    if re.match(r"[.~]|\w:", name):
        return "`use` looks only in this file's folder and below it: move or link the file there"
    if "-" in name or name.isdecimal():
        return "rename the file so that it is a name, of letters, digits and underscores"
    advice = f"write `use {name}`, at the top of the file"
    if match["word"].lower() == "from" or re.search(r"\bas\b|\*", match["rest"]):
        return f"{advice}; it brings in every block and `let`, under its own name"
    return f"{advice}, and another `use` for each other file" if "," in match["rest"] else advice


def fixes_for_line_of(place: Span) -> list[Fix]:
    """The `use` to write, for a line that names one file that it could bring in."""
    start = place.source.line_starts[place.line - 1]
    match = IMPORTING.match(place.source.line_text(place.line)[:400])
    if not match or not for_line_of(place) or re.search(r",|\bas\b", match["rest"]):
        return []
    name = _name_of(match["path"])
    if not re.fullmatch(r"\w+(\.\w+)*(?<!\.py)", name) or name.partition(".")[0] in FRAMEWORKS:
        return []
    statement = Span(place.source, start + match.start("word"), start + len(match[0].rstrip()))
    return [fixes.write(statement, f"use {name}")]


def _name_of(written: str) -> str:
    path = re.sub(r"(?i)^\.[/\\]|^\.(?=\w)|\.dl$", "", written)
    return re.sub(r"[/\\]|::", ".", path).rstrip(".")
