"""The intermediate representation: one immutable graph, from lowering to scheduling.

Read `types`, `op` and `graph`. `verify` checks a graph, and `text` prints one.
"""

from dlfc.compiler.ir.graph import Builder, Graph, Node, Origin
from dlfc.compiler.ir.op import Op, ShapeError, require
from dlfc.compiler.ir.types import Layout, Shape, TensorType, along_channels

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
    "along_channels",
    "require",
]
