"""The table for documents and notebooks: Markdown and HTML."""

import html
import re

from dlfc.compiler.notation import printable
from dlfc.viz.summary import explanation
from dlfc.viz.summary.view import View


def document_rows(view: View) -> list[list[str]]:
    """The headings, then rows with full names and no indentation, then the totals."""
    rows = (row for row in view.rows(view.fitting_depth) if not row.heading)
    return [
        ["Layer", "Kind", *view.headings],
        *([printable(row.name), printable(row.kind), *view.cells(row)] for row in rows),
        ["Total" + " (incomplete)" * bool(view.program.gaps), "", *view.total_cells()],
    ]


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", printable(text))


def as_markdown(view: View) -> str:
    head, *body, total = ([_escaped(cell) for cell in row] for row in document_rows(view))
    alignments = [":--", ":--", *["--:"] * len(view.headings)]
    table = [head, alignments, *body, [f"**{cell}**" if cell else "" for cell in total]]
    lines = [f"**{_escaped(view.program.name)}**", "", *(f"| {' | '.join(row)} |" for row in table)]
    lines += ["", *(f"- {subject}: {_escaped(text)}" for subject, text in view.totals)]
    if view.explain:
        lines += ["", "**Layer by layer**", ""]
        for layer in explanation.explained_layers(view):
            lines.append(
                f"- **{_escaped(layer.name)}**: {_escaped(explanation.layer_title(layer))}"
            )
            lines += [
                f"  - {line.subject}: {_escaped(line.rule)}: {line.numbers}"
                for line in explanation.layer_working(layer)
            ]
        facts = explanation.network_facts(view.program)
        lines += ["", "**The network**", "", *(f"- {a}: {_escaped(b)}" for a, b in facts)]
    return "\n".join(lines)


def as_html(view: View) -> str:
    def row(cells: list[str], tag: str) -> str:
        sides = ("left", "left", *["right"] * len(view.headings))
        inside = (
            f'<{tag} style="text-align:{side}">{html.escape(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(inside)}</tr>"

    head, *body, total = document_rows(view)
    notes = [f"{subject}: {text}" for subject, text in view.totals]
    if view.explain:
        for layer in explanation.explained_layers(view):
            notes.append(f"{layer.name}: {explanation.layer_title(layer)}")
            notes += [
                f"    {w.subject}: {w.rule}: {w.numbers}" for w in explanation.layer_working(layer)
            ]
        notes += [f"{subject}: {text}" for subject, text in explanation.network_facts(view.program)]
    remarks = html.escape("\n".join(notes))
    # The class keeps a notebook from reading `$…$` in a name as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><table>'
        f"<caption><b>{html.escape(view.program.name)}</b></caption>"
        f"<thead>{row(head, 'th')}</thead><tbody>{''.join(row(r, 'td') for r in body)}</tbody>"
        f"<tfoot>{row(total, 'th')}</tfoot></table>"
        f'<div style="white-space:pre-wrap">{remarks}</div></div>'
    )
