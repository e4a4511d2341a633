"""The intermediate representation (IR): one immutable graph, from lowering to scheduling.

Source text suits people, but a compiler needs a form in which every step is spelled out. Here that
is a list of nodes. Each node applies one op to earlier nodes, and has a type:

>>> from dlfc.compiler import ops
>>> from dlfc.compiler.ir.graph import graph_text
>>> builder = Builder(Origin(("demo",)))
>>> x = builder.emit(ops.Input("x", TensorType((3,))))
>>> y = builder.emit(ops.Dense(), x, builder.emit(ops.Weight("W", (2, 3))))
>>> print(graph_text(Graph(tuple(builder.nodes), {"x": x}, {"y": y})))
%0 = input() : N×3  # demo
%1 = dense(%0, @W) : N×2  # demo
return y=%1

We did not write N×2. The op's shape rule worked it out, and it refuses inputs that do not fit:

>>> builder.emit(ops.Add(), x, y)
Traceback (most recent call last):
dlfc.compiler.ir.op.ShapeError: expected shapes that broadcast

Read `types`, `op` and `graph`. `program` adds the layers as their author wrote them.
"""

from dlfc.compiler.ir.graph import Builder, Graph, Node, Origin
from dlfc.compiler.ir.op import Op
from dlfc.compiler.ir.types import DType, Layout, Shape, TensorType

__all__ = ["Builder", "DType", "Graph", "Layout", "Node", "Op", "Origin", "Shape", "TensorType"]
