"""The data of the state that the pass `decode` keeps, for its entry in the Optimizer tab."""

from collections import Counter
from typing import Any

from dlfc.compiler.base.notation import times
from dlfc.compiler.ir import Graph
from dlfc.compiler.ops import Append, State


def cache_data(step: Graph, tokens: int | None) -> dict[str, Any] | None:
    """Each kind of state of the graph for one token. The sample has so many `tokens`."""
    kinds = Counter(
        (
            key.partition(" of ")[0],
            node.type,
            key in step.outputs and step.outputs[key].op == Append(),
        )
        for key, node in step.inputs.items()
        if isinstance(node.op, State)
    )
    states = [
        {
            "kind": kind,
            "count": count,
            "shape": times(value.shape),
            "bytes": count * value.bytes,
            "rows": value.shape[0] if grows else None,
        }
        for (kind, value, grows), count in kinds.items()
    ]
    return {"states": states, "tokens": tokens} if states else None
