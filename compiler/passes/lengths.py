"""Specializing a graph to shorter tokens inputs, so that a call costs only what its tokens need.

before:  t = input() : N×1024 int64;  x = embedding(t, W) : N×1024×768
after:   t = input() : N×16 int64;    x = embedding(t, W) : N×16×768

Only the inputs are changed. Every other type then follows from the shape rules.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.ops import Input
from dlfc.compiler.passes.rewriter import Rewriter

LengthAxes = dict[int, str]  # each axis of a value that has an input's length, with that input


def with_lengths(graph: Graph, lengths: Mapping[str, int]) -> Graph:
    return _specialized(Rewriter(graph), lengths) if lengths else graph


def _specialized(rewriter: Rewriter, lengths: Mapping[str, int]) -> Graph:
    def rule(node: Node) -> Node | None:
        if isinstance(node.op, Input) and node.op.key in lengths:
            return rewriter.emit(replace(node.op, type=node.type.resized(0, lengths[node.op.key])))
        return None

    return rewriter.run(rule)


def length_axes(graph: Graph, inputs: Iterable[str]) -> dict[Node, LengthAxes]:
    """They are the axes whose sizes change when an input is made one step shorter."""
    found: dict[Node, LengthAxes] = {node: {} for node in graph.nodes}
    for name in inputs:
        rewriter = Rewriter(graph)
        _specialized(rewriter, {name: graph.inputs[name].shape[0] - 1})
        for node, axes in found.items():
            sizes = enumerate(zip(node.shape, rewriter[node].shape, strict=True))
            axes.update({axis: name for axis, (full, short) in sizes if full != short})
    return found
