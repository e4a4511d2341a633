"""The table for other programs: JSON and CSV, with exact numbers and every layer."""

import json
from collections.abc import Mapping
from dataclasses import asdict

from dlfc.compiler.analysis.depth import longest_path, width
from dlfc.compiler.base.notation import times
from dlfc.compiler.ir.program import Layer
from dlfc.viz.reports.spreadsheets import csv_text
from dlfc.viz.reports.summary.explanation import layer_working
from dlfc.viz.reports.summary.view import Row, View, field_text

CSV_COLUMNS = ("name", "kind", "shape", "params", "buffers", "macs", "receptive_field", "line")


def as_dict(view: View) -> dict[str, object]:
    program, path = view.program, longest_path(view.program)

    def ends(named: Mapping[str, Layer]) -> list[dict[str, object]]:
        return [{"name": name, "shape": list(layer.shape)} for name, layer in named.items()]

    return {
        "network": program.name,
        "params": program.params,
        "buffers": program.buffers,
        "macs": program.macs,
        "complete": not program.gaps,
        "weight_bytes": view.weight_bytes,
        "activation_bytes": view.activation_bytes,
        "depth": len(path),
        "widths": list(map(width, path)),
        "hyperparameters": dict(program.hyperparameters),
        "inputs": ends(program.inputs),
        "outputs": ends(program.outputs),
        "layers": [_layer(view, layer) for layer in view.applied],
    }


def _layer(view: View, layer: Layer) -> dict[str, object]:
    field = view.fields[layer.result]
    entry: dict[str, object] = {
        "name": layer.name,
        "kind": layer.kind,
        "shape": list(layer.shape),
        "params": layer.params,
        "buffers": layer.buffers,
        "macs": layer.macs,
        "line": layer.span.line,
        "receptive_field": list(field) if isinstance(field, tuple) else field_text(field) or None,
        "sources": [source.name for source in layer.sources],
        "shares": layer.shares,
    }
    if view.explain:
        entry["working"] = list(map(asdict, layer_working(layer)))
    return entry


def as_json(view: View) -> str:
    return json.dumps(as_dict(view), indent=2)


def as_csv(view: View) -> str:
    """No row of totals, so that a column adds up to the total."""
    inputs = view.program.inputs
    rows = (row for row in view.rows(view.depth) if not row.heading and row.name not in inputs)
    headings = [*CSV_COLUMNS, *["working"] * view.explain]
    return csv_text([headings, *(_cells(view, row) for row in rows)]).removesuffix("\n")


def _cells(view: View, row: Row) -> list[object]:
    shape, field = (text.replace("×", "x") for text in (times(row.shape), field_text(row.field)))
    cells = [row.name, row.kind, shape, row.params, row.buffers, row.macs, field, row.line]
    if view.explain:
        working = [] if row.folded else layer_working(view.program.layers[row.name])
        cells.append("; ".join(f"{line.subject}: {line.numbers}" for line in working))
    return cells
