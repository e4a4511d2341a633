"""The table for a notebook, in HTML."""

import html
from collections.abc import Iterator

from dlfc.viz.reports.summary import explanation
from dlfc.viz.reports.summary.view import View

TEXT_COLUMNS = 2  # the name and the kind; the others hold numbers


def as_html(view: View) -> str:
    head, *body, total = view.document_rows()
    rows = "".join(_row(cells, "td") for cells in body)
    notes = html.escape("\n".join(_notes(view)))
    # The class keeps a notebook from reading `$…$` in a name as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore"><table>'
        f"<caption><b>{html.escape(view.program.name)}</b></caption>"
        f"<thead>{_row(head, 'th')}</thead><tbody>{rows}</tbody>"
        f"<tfoot>{_row(total, 'th')}</tfoot></table>"
        f'<div style="white-space:pre-wrap">{notes}</div></div>'
    )


def _row(cells: list[str], tag: str) -> str:
    def cell(column: int, text: str) -> str:
        side = "left" if column < TEXT_COLUMNS else "right"
        return f'<{tag} style="text-align:{side}">{html.escape(text)}</{tag}>'

    return f"<tr>{''.join(cell(*each) for each in enumerate(cells))}</tr>"


def _notes(view: View) -> Iterator[str]:
    for subject, text in view.totals:
        yield f"{subject}: {text}"
    if not view.explain:
        return
    for layer in explanation.explained_layers(view):
        yield f"{layer.name}: {explanation.layer_title(layer)}"
        for line in explanation.layer_working(layer):
            yield f"    {line.subject}: {line.rule}: {line.numbers}"
    for subject, text in explanation.network_facts(view.program):
        yield f"{subject}: {text}"
