"""The table for a document, in Markdown."""

import re
from collections.abc import Iterable, Iterator

from dlfc.compiler.base.notation import printable
from dlfc.viz.reports.summary import explanation
from dlfc.viz.reports.summary.view import View


def as_markdown(view: View) -> str:
    head, *body, total = ([_escaped(cell) for cell in row] for row in view.document_rows())
    alignments = [":--", ":--", *["--:"] * len(view.headings)]
    table = [head, alignments, *body, [f"**{cell}**" if cell else "" for cell in total]]
    lines = [f"**{_escaped(view.program.name)}**", "", *(f"| {' | '.join(row)} |" for row in table)]
    lines += ["", *_bullets(view.totals)]
    if view.explain:
        lines += ["", "**Layer by layer**", "", *_working(view)]
        lines += ["", "**The network**", "", *_bullets(explanation.network_facts(view.program))]
    return "\n".join(lines)


def _bullets(facts: Iterable[tuple[str, str]]) -> list[str]:
    return [f"- {subject}: {_escaped(text)}" for subject, text in facts]


def _working(view: View) -> Iterator[str]:
    for layer in explanation.explained_layers(view):
        yield f"- **{_escaped(layer.name)}**: {_escaped(explanation.layer_title(layer))}"
        for line in explanation.layer_working(layer):
            yield f"  - {line.subject}: {_escaped(line.rule)}: {line.numbers}"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", printable(text))
