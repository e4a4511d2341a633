"""Writing nodes as arithmetic, so that a rule reads like its formula: `dy * y * (1 - y)`."""

from dataclasses import dataclass

from dlfc.compiler import ops
from dlfc.compiler.ir import Builder, Node, Op, Shape, along_channels


@dataclass(frozen=True)
class Term:
    """A node, with the builder to which anything computed from it is added."""

    builder: Builder
    node: Node

    @property
    def shape(self) -> Shape:
        return self.node.shape

    def apply(self, op: Op, *others: "Term | float") -> "Term":
        inputs = (self, *map(self._term, others))
        return Term(self.builder, self.builder.emit(op, *(term.node for term in inputs)))

    def reshaped(self, shape: Shape) -> "Term":
        return self if self.shape == shape else self.apply(ops.Reshape(shape))

    def cells_per(self, kept: int | None = None) -> "Term":
        """How many cells of the whole batch a `BatchSum` with this kept axis adds up."""
        in_a_sample = self.node.type.size // (1 if kept is None else self.shape[kept])
        samples = Term(self.builder, self.builder.emit(ops.BatchSize()))
        return samples if in_a_sample == 1 else samples * in_a_sample

    def for_channels_of(self, x: "Term") -> "Term":
        """A vector of C as C×1×1."""
        return self.reshaped(along_channels(x.shape[0], len(x.shape)))

    def _term(self, value: "Term | float") -> "Term":
        if isinstance(value, Term):
            return value
        return Term(self.builder, self.builder.emit(ops.Constant((float(value),))))

    def __add__(self, other: "Term | float") -> "Term":
        return self.apply(ops.Add(), other)

    def __sub__(self, other: "Term | float") -> "Term":
        return self.apply(ops.Sub(), other)

    def __mul__(self, other: "Term | float") -> "Term":
        return self.apply(ops.Mul(), other)

    def __truediv__(self, other: "Term | float") -> "Term":
        return self.apply(ops.Div(), other)

    def __rsub__(self, other: float) -> "Term":
        return self._term(other) - self

    def __rtruediv__(self, other: float) -> "Term":
        return self._term(other) / self

    def __neg__(self) -> "Term":
        return self * -1
