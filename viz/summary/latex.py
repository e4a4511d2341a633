"""The table for a paper, in booktabs style."""

from collections.abc import Iterator

from dlfc.compiler.notation import printable
from dlfc.viz.summary import explanation
from dlfc.viz.summary.equations import equations
from dlfc.viz.summary.markup import document_rows
from dlfc.viz.summary.view import View

ROWS_ON_A_PAGE = 42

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


def as_latex(view: View) -> str:
    head, *body, total = (" & ".join(map(escaped, row)) + r" \\" for row in document_rows(view))
    is_long = len(body) > ROWS_ON_A_PAGE
    environment = "longtable" if is_long else "tabular"
    packages = ["booktabs", *["longtable"] * is_long, *["amsmath", "amssymb"] * view.explain]
    lines = [
        f"% {escaped(view.program.name)}. Needs \\usepackage{{{','.join(packages)}}}",
        f"\\begin{{{environment}}}{{ll{'r' * len(view.headings)}}}",
        *(r"\toprule", head, r"\midrule", *[r"\endhead"] * is_long),
        *body,
        *(r"\midrule", total, r"\bottomrule"),
        f"\\end{{{environment}}}",
    ]
    if view.explain:
        lines += ["", r"{\allowdisplaybreaks", r"\begin{align*}"]
        lines += [" \\\\\n".join(equations(view.program)), r"\end{align*}}", "", *_working(view)]
    return "\n".join(lines)


def _working(view: View) -> Iterator[str]:
    yield r"\begin{description}"
    for layer in explanation.explained_layers(view):
        yield rf"\item[{escaped(layer.name)}] {escaped(explanation.layer_title(layer))}"
        for line in explanation.layer_working(layer):
            yield rf"  \\ {line.subject}: {escaped(line.numbers)}"
    for subject, text in explanation.network_facts(view.program):
        yield rf"\item[{subject}] {escaped(text)}"
    yield r"\end{description}"
