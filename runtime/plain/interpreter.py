"""Running a graph, node by node."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.ops import Constant, Fused, Input, Weight
from dlfc.runtime.arrays import Array
from dlfc.runtime.plain.table import KERNELS, kernel


def run_graph(
    graph: Graph, weights: Mapping[str, Array], inputs: Mapping[str, np.ndarray]
) -> dict[str, Array]:
    values = evaluate(graph.nodes, graph.results, weights, inputs)
    return {name: np.array(values[node], order="C") for name, node in graph.outputs.items()}


def evaluate(
    nodes: Sequence[Node],
    wanted: Collection[Node],
    weights: Mapping[str, Array],
    inputs: Mapping[str, Array],
) -> dict[Node, Array]:
    """The values of the wanted nodes. Every other value is dropped after its last use."""
    uses_left = Counter(source for node in nodes for source in node.inputs)
    values: dict[Node, Array] = {}
    with np.errstate(all="ignore"):  # NaN and infinity flow through, as in every framework
        for node in nodes:
            values[node] = _value(node, [values[each] for each in node.inputs], weights, inputs)
            uses_left.subtract(node.inputs)
            for done in {node, *node.inputs}:
                if not uses_left[done] and done not in wanted:
                    del values[done]
    return values


def _value(
    node: Node, operands: list[Array], weights: Mapping[str, Array], inputs: Mapping[str, Array]
) -> Array:
    match node.op:
        case Input(key):
            return np.asarray(inputs[key], np.float32)
        case Weight(key):
            return weights[key]
        case Constant(values, shape):
            return np.array(values, np.float32).reshape(shape)
        case op if node.batched:
            return KERNELS[op](op, *operands)
        case op:  # arithmetic on weights runs as a batch of one
            first, *others = operands
            return KERNELS[op](op, first[np.newaxis], *others).reshape(node.shape)


@kernel(Fused)
def fused(chain: Fused, *inputs: Array) -> Array:
    so_far: list[Array] = []
    for op, operands in chain.links(inputs):
        so_far = [KERNELS[op](op, *so_far, *operands)]
    return so_far[0]
