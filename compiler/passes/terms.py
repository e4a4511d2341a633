"""Writing nodes as arithmetic, so that code reads like its formula: `dy * y * (1 - y)`."""

from dataclasses import dataclass

from dlfc.compiler import ops
from dlfc.compiler.ir import Builder, Node, Op, Shape
from dlfc.compiler.ir.types import along_axis


@dataclass(frozen=True)
class Term:
    """A node, with the builder to which anything computed from it is added."""

    builder: Builder
    node: Node

    @property
    def shape(self) -> Shape:
        return self.node.shape

    def apply(self, op: Op, *others: "Term | float") -> "Term":
        terms = (each if isinstance(each, Term) else self.number(each) for each in others)
        return Term(self.builder, self.builder.emit(op, self.node, *(term.node for term in terms)))

    def number(self, value: float) -> "Term":
        return Term(self.builder, self.builder.emit(ops.Constant((float(value),))))

    def zeros(self) -> "Term":
        """Zeros of the same type."""
        return self.number(0).apply(ops.Broadcast(), self)

    def reshaped(self, shape: Shape, feature_axis: int = 0) -> "Term":
        if (self.shape, self.node.type.feature_axis) == (shape, feature_axis):
            return self
        return self.apply(ops.Reshape(shape, feature_axis=feature_axis))

    def shaped_like(self, x: "Term") -> "Term":
        return self.reshaped(x.shape, x.node.type.feature_axis)

    def along(self, axis: int, x: "Term") -> "Term":
        """A vector, in the shape that broadcasts it along this axis of x: C as C×1×1."""
        return self.reshaped(along_axis(x.shape[axis], axis, len(x.shape)))

    def cells_per(self, axis: int | None = None) -> "Term":
        """The cells of the whole batch: all of them, or those for one entry of an axis."""
        in_a_sample = self.node.type.size // (1 if axis is None else self.shape[axis])
        samples = Term(self.builder, self.builder.emit(ops.BatchSize()))
        return samples if in_a_sample == 1 else samples * in_a_sample

    def __add__(self, other: "Term | float") -> "Term":
        return self.apply(ops.Add(), other)

    def __sub__(self, other: "Term | float") -> "Term":
        return self.apply(ops.Sub(), other)

    def __mul__(self, other: "Term | float") -> "Term":
        return self.apply(ops.Mul(), other)

    def __truediv__(self, other: "Term | float") -> "Term":
        return self.apply(ops.Div(), other)

    def __rsub__(self, other: float) -> "Term":
        return self.number(other) - self

    def __neg__(self) -> "Term":
        return self * -1
