"""Backpropagation as a pass: from a network's graph to the graph of one training step.

Training needs ∂loss/∂w for every weight w. The chain rule gives it op by op, from the loss
backwards, and each step is just more nodes. For the loss Σ tanh(w·x):

>>> from dlfc.compiler import ops
>>> from dlfc.compiler.autodiff.backward import backward
>>> from dlfc.compiler.ir import Builder, Graph, Origin, TensorType
>>> from dlfc.compiler.ir.graph import graph_text
>>> builder = Builder(Origin(("f",)))
>>> x, w = builder.emit(ops.Input("x", TensorType((3,)))), builder.emit(ops.Weight("w", (3,)))
>>> loss = builder.emit(ops.BatchSum(), builder.emit(ops.Tanh(), builder.emit(ops.Mul(), x, w)))
>>> gradient = backward(builder, loss, [w])[w]
>>> print(graph_text(Graph(tuple(builder.nodes), {"x": x}, {"∇w": gradient}).pruned()))
%0 = input() : N×3  # f
%1 = mul(%0, @w) : N×3  # f
%2 = tanh(%1) : N×3  # f
%3 = broadcast(1, %2) : N×3  # ∇f
%4 = mul(%2, %2) : N×3  # ∇f
%5 = sub(1, %4) : N×3  # ∇f
%6 = mul(%5, %3) : N×3  # ∇f
%7 = mul(%6, %0) : N×3  # ∇f
$0 = batch_sum(%7) {kept=[0]} : 3  # ∇f
return ∇w=$0

That is Σ (1 − tanh²)·x. It is an ordinary graph, so the same passes and back ends take it.

Read `backward` and `sequence_rules` for the rules.
`objective` adds the loss, and `step` puts the parts together.
"""

# ruff: noqa: F403
from dlfc.compiler.autodiff import sequence_rules  # noqa: F401  (importing registers them)
from dlfc.compiler.autodiff.objective import *
from dlfc.compiler.autodiff.step import *
