"""What the cost model knows of a step, and of one piece of it."""

from collections.abc import Container
from dataclasses import dataclass

from dlfc.compiler.ir import Node, Op, TensorType
from dlfc.compiler.ops import Fused, Linear, MaxPool, WeightGradient


@dataclass(frozen=True)
class Workload:
    """All that a step's speed depends on: its first op, and how much was fused after that.

    Equal layers give equal workloads, so a deep network's repeated steps are costed only once.
    """

    op: Op
    inputs: tuple[TensorType, ...]
    result: TensorType  # of the first op
    output: TensorType  # of the step: smaller, if a pool follows
    macs: int
    pool: MaxPool | None = None
    passes: int = 0  # elementwise ops after the first op, its bias included
    sums_batch: bool = False  # then `result` is the value that is summed
    trained: bool = False  # whether its weights change at each call

    @property
    def weight(self) -> TensorType:
        """Of a dense layer or a convolution."""
        return self.inputs[1]

    @property
    def row_axis(self) -> int:
        """The first axis that does not hold the features, such as an image's height."""
        return 0 if self.output.feature_axis else 1

    def rows_of(self, value: TensorType) -> int:
        """A vector is one row."""
        return value.shape[self.row_axis] if value.rank > 1 else 1

    @property
    def height(self) -> int:
        return self.rows_of(self.output)

    @property
    def channels(self) -> int:
        return self.output.features


def workload_of(node: Node, trained: Container[Node]) -> Workload:
    """`trained` holds the values that depend on weights which change."""
    types = tuple(source.type for source in node.inputs)
    if isinstance(node.op, WeightGradient):
        dy, x = types
        return Workload(node.op.forward, (x, node.type), dy, dy, node.macs, sums_batch=True)
    if node.sums_batch:
        summed = next(each for each in types if each.batched)
        return Workload(node.op, types, summed, summed, node.macs, sums_batch=True)
    (op, inputs), *followers = Fused.of(node).links(types)
    pool = next((each for each, _ in followers if isinstance(each, MaxPool)), None)
    has_bias = isinstance(op, Linear) and len(inputs) == 3
    passes = has_bias + sum(each.scheduling.passes for each, _ in followers if each is not pool)
    changes = isinstance(op, Linear) and node.inputs[1] in trained
    result = op.infer(inputs)
    return Workload(op, tuple(inputs), result, node.type, node.macs, pool, passes, trained=changes)


@dataclass(frozen=True)
class PieceSize:
    """How much of the first op's result one piece is."""

    samples: int
    rows: int
    columns: int
    channels: int

    @property
    def cells(self) -> int:
        return self.samples * self.rows * self.columns

    @property
    def elements(self) -> int:
        return self.cells * self.channels
