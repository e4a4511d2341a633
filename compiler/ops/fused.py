"""Several ops as one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from dlfc.compiler.ir import Node, Op, TensorType, require

T = TypeVar("T")


@dataclass(frozen=True)
class Fused(Op):
    """A chain whose inner results nobody else sees, so that they need no buffer of their own.

    Each op after the first takes the result so far as its first input. `operands` says how many
    of the node's inputs each op takes besides: conv → add → relu has (3, 1, 0).
    """

    ops: tuple[Op, ...]
    operands: tuple[int, ...]

    @staticmethod
    def of(node: Node) -> "Fused":
        """Any node's op as a chain, which may have just one link."""
        return node.op if isinstance(node.op, Fused) else Fused((node.op,), (len(node.inputs),))

    def links(self, inputs: Sequence[T]) -> Iterator[tuple[Op, Sequence[T]]]:
        """Each op with its share of the inputs."""
        start = 0
        for op, count in zip(self.ops, self.operands, strict=True):
            yield op, inputs[start : start + count]
            start += count

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        require(len(inputs) == sum(self.operands), "an input for each operand")
        so_far: list[TensorType] = []
        for op, operands in self.links(inputs):
            so_far = [op.infer([*so_far, *operands])]
        return so_far[0]

    def macs(self, inputs: Sequence[TensorType], output: TensorType) -> int:
        head, operands = next(self.links(inputs))
        return head.macs(operands, head.infer(operands))
