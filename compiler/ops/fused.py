"""Several ops as one."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from dlfc.compiler.base.notation import times
from dlfc.compiler.ir import DType, Node, Op, TensorType
from dlfc.compiler.ir.facts import Caption, Reads, Scheduling
from dlfc.compiler.ir.op import Types, require

T = TypeVar("T")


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
        """Each op with its part of the inputs."""
        start = 0
        for op, count in zip(self.ops, self.operands, strict=True):
            yield op, inputs[start : start + count]
            start += count

    def accepts(self, dtypes: list[DType]) -> bool:
        return True  # each op of the chain checks its own

    def shape_rule(self, *inputs: TensorType) -> TensorType:
        require(len(inputs) == sum(self.operands), "an input for each operand")
        so_far: list[TensorType] = []
        for op, operands in self.links(inputs):
            so_far = [op.infer([*so_far, *operands])]
        return so_far[0]

    def macs(self, inputs: Types, output: TensorType) -> int:
        head, operands = next(self.links(inputs))
        return head.macs(operands, head.infer(operands))

    def reads(self, x: TensorType) -> Reads:
        return None  # receptive fields are worked out before fusion

    def caption(self, inputs: Types, output: TensorType) -> Caption:
        """The name is long already, so the kernel's size moves to the details."""
        head, operands = next(self.links(inputs))
        _, details, kernel = head.caption(operands, head.infer(operands))
        return Caption("", (f"kernel {times(kernel)}", *details) if kernel else details, kernel)

    @property
    def scheduling(self) -> Scheduling:
        return self.ops[0].scheduling

    @property
    def name(self) -> str:
        return "+".join(op.name for op in self.ops)

    @property
    def attributes(self) -> str:
        return "; ".join(op.attributes for op in self.ops if op.attributes)
