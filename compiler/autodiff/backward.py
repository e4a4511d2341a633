"""Reverse-mode differentiation.

before:  a = dense(x, W);  y = relu(a)
after:   …;  da = pass_between(dy, y) {low=0};  dW = dense_weight_gradient(da, x)

Go through the nodes from the last to the first. By the time one is reached, all its users have
been, so its gradient is complete, and its rule hands a share on to each of its inputs. A value with
several users, a shared weight among them, gets the sum of their shares.
"""

from collections.abc import Iterable

from dlfc.compiler import ops
from dlfc.compiler.autodiff.rules import RULES
from dlfc.compiler.autodiff.terms import Term
from dlfc.compiler.ir import Builder, Graph, Node, Origin


def backward(builder: Builder, loss: Node, weights: Iterable[Node]) -> dict[Node, Node]:
    """Append the nodes for ∂loss/∂w, and return them for each weight that the loss depends on."""
    wanted = list(weights)
    forward = Graph(tuple(builder.nodes), {}, {})
    varying = forward.depending_on(wanted)  # no other value's gradient is of any use
    builder.origin = Origin(loss.origin.layers, "backward")
    gradients = {loss: Term(builder, builder.emit(ops.Constant((1.0,))))}
    for node in reversed(forward.nodes):
        if node not in gradients or not node.inputs:
            continue
        builder.origin = Origin(node.origin.layers, "backward")
        result, *inputs = (Term(builder, each) for each in (node, *node.inputs))
        shares = RULES[node.op](node.op, gradients[node], result, *inputs)
        for source, share in zip(node.inputs, shares, strict=True):
            if share and source in varying:
                share = _unstretched(share, source)
                gradients[source] = gradients[source] + share if source in gradients else share
    return {weight: gradients[weight].node for weight in wanted if weight in gradients}


def _unstretched(share: Term, operand: Node) -> Term:
    """An operand that was stretched along an axis or over the batch was used once for each cell."""
    shape = (1,) * (len(share.shape) - len(operand.shape)) + operand.shape
    if share.node.batched and not operand.batched:
        kept = next((axis for axis, size in enumerate(shape) if size > 1), None)
        return share.apply(ops.BatchSum(kept)).reshaped(operand.shape)
    if share.shape == shape:
        return share
    pairs = enumerate(zip(shape, share.shape, strict=True))
    return share.apply(ops.Sum(tuple(axis for axis, (own, full) in pairs if own != full)))
