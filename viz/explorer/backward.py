"""The backward graph: its figure, and each layer's forward and backward nodes side by side."""

from typing import Any

from dlfc.compiler.autodiff import training_graph, usual_objective
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.ir.program import Program
from dlfc.compiler.ir.text import node_text, value_names
from dlfc.compiler.ops import Constant, Weight
from dlfc.viz.explorer.network import figures


def backward_data(program: Program) -> dict[str, Any]:
    try:
        objective = usual_objective(program)
    except Error as error:
        return {"problem": error.diagnostics[0].message}
    step = training_graph(program, objective)
    if not step.gradients:
        return {"problem": "This network has no weights, so there is nothing to differentiate."}
    names = value_names(step.graph)
    weights = {step.graph.outputs[output]: output for output in step.gradients.values()}
    rows: dict[str, dict[str, Any]] = {}
    for node in step.graph.nodes:
        if not isinstance(node.op, Weight | Constant):
            layer = node.origin.layers[0]
            row = rows.setdefault(layer, {"layer": layer, "forward": [], "backward": []})
            text = node_text(node, names).removesuffix(f"  # {node.origin}")
            row[node.origin.phase].append({"text": text, "gives": weights.get(node)})
    return {
        "loss": objective.loss,
        "figure": figures(program, stage="backward"),
        "rows": list(rows.values()),
    }
