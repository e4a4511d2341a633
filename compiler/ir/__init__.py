"""The intermediate representation: one immutable graph, from lowering to scheduling."""

from dlfc.compiler.ir.graph import Builder, Graph, Node, Origin
from dlfc.compiler.ir.op import Op, ShapeError, require
from dlfc.compiler.ir.types import Layout, Shape, TensorType

__all__ = [
    "Builder",
    "Graph",
    "Layout",
    "Node",
    "Op",
    "Origin",
    "Shape",
    "ShapeError",
    "TensorType",
    "require",
]
