"""The data of the Network tab: the source, the layers with their arithmetic, and the figures."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import times
from dlfc.compiler.base.source import Span
from dlfc.compiler.ir.program import Layer, Program, Scope
from dlfc.viz.diagram import STYLES, draw
from dlfc.viz.reports.summary.field_working import field_text
from dlfc.viz.reports.summary.table import LayerTable, layer_calculations, layer_title
from dlfc.viz.style.theme import THEMES


def network_data(program: Program) -> dict[str, Any]:
    table = LayerTable(program, None, explain=True)
    return {
        "name": program.name,
        "file": program.root.span.source.name.replace("\\", "/").rpartition("/")[2],
        "source": program.root.span.source.text,
        "used": [{"file": source.used_as, "source": source.text} for source in program.used],
        "params": program.params,
        "macs": program.macs,
        "depth": table.fitting_depth,
        "items": [_item(child, table) for child in program.root.children],
        "facts": [*table.network_facts(), *table.memory_totals],
        "warnings": [
            {**_place(warning.span, program), "text": warning.message}
            for warning in program.warnings
        ],
        "figures": {style: found for style in STYLES if (found := figures(program, style=style))},
    }


def figures(program: Program, **options: Any) -> dict[str, str] | None:
    """The SVG in each theme, or None if this style cannot show this network."""
    with suppress(Error):
        return {name: draw(program, theme=name, **options)._repr_svg_() for name in THEMES}
    return None


def _place(span: Span | None, program: Program) -> dict[str, Any]:
    """`file` is empty for the network's own. A layer that `-D` gave stands on no line of any."""
    if not span or span.source not in program.sources:
        return {"file": "", "line": 0}
    return {"file": span.source.used_as, "line": span.line}


def _item(item: Layer | Scope, table: LayerTable) -> dict[str, Any]:
    common = {"name": item.name, "call": item.call, **_place(item.span, table.program)}
    if isinstance(item, Scope):
        children = [_item(child, table) for child in item.children]
        shape = times(item.result.shape) if item.result else ""
        return common | {"shape": shape, "children": children}
    return common | {
        "category": item.category.value,
        "shape": times(item.shape),
        "params": item.params,
        "macs": item.macs,
        "field": field_text(table.fields[item.result]),
        "sources": [source.name for source in item.sources],
        "title": layer_title(item),
        "calculations": list(map(asdict, layer_calculations(item))),
    }
