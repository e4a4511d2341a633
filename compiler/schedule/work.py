"""A node without its place in the graph: all that its speed depends on.

Equal layers give equal work, so a deep network's repeated steps are each costed only once.
"""

from collections.abc import Container
from dataclasses import dataclass

from dlfc.compiler import ops
from dlfc.compiler.ir import Node, Op, TensorType


@dataclass(frozen=True)
class Work:
    """What a step computes: its first op, and how much was fused after that."""

    op: Op
    inputs: tuple[TensorType, ...]
    result: TensorType  # of the first op
    output: TensorType  # of the step: smaller, if a pool follows
    pool: ops.MaxPool | None = None
    passes: int = 0  # elementwise ops after the first op, its bias included
    sums_batch: bool = False  # then `result` is the value that is summed
    trained: bool = False  # whether its weights change at each call

    @property
    def weight(self) -> TensorType:
        """Of a dense layer or a convolution."""
        return self.inputs[1]

    @property
    def height(self) -> int:
        """The rows of the step's output. A vector is one row."""
        return self.output.shape[1] if self.output.rank > 1 else 1

    @property
    def channels(self) -> int:
        return self.output.shape[0]


def work_of(node: Node, trained: Container[Node]) -> Work:
    """`trained` holds the values that depend on weights which change."""
    if node.sums_batch:
        return _summing_work(node)
    types = [source.type for source in node.inputs]
    (op, inputs), *followers = ops.Fused.of(node).links(types)
    pool = next((each for each, _ in followers if isinstance(each, ops.MaxPool)), None)
    has_bias = isinstance(op, ops.Linear) and len(inputs) == 3
    passes = has_bias + sum(each is not pool for each, _ in followers)
    changes = isinstance(op, ops.Linear) and node.inputs[1] in trained
    return Work(op, tuple(inputs), op.infer(inputs), node.type, pool, passes, trained=changes)


def _summing_work(node: Node) -> Work:
    """A weight's gradient takes the same multiplications as its layer, and the same kernels."""
    dy, *others = (source.type for source in node.inputs)
    match node.op:
        case ops.ConvWeightGradient(window, groups):
            return Work(ops.Conv(window, groups), (*others, node.type), dy, dy, sums_batch=True)
        case ops.DenseWeightGradient():
            return Work(ops.Dense(), (*others, node.type), dy, dy, sums_batch=True)
    return Work(node.op, (dy, *others), dy, dy, sums_batch=True)
