"""What every operation (op) has in common, and the facts that each must state about itself.

The passes, the scheduler and the diagrams ask an op for these facts, and keep no lists of ops.
The facts are abstract methods, so Python refuses to create an op that lacks one.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, is_dataclass
from enum import Enum
from typing import Any, Generic, TypeVar, dataclass_transform

from dlfc.compiler.ir.facts import Caption, Reads, Scheduling
from dlfc.compiler.ir.types import DType, TensorType

Types = Sequence[TensorType]


class ShapeError(Exception):
    """An op was given inputs that its shape rule refuses: a fault in dlfc, not in the program.

    Layers check users' mistakes first, because only they can say what to do about them.
    """


def require(condition: bool, expectation: str) -> None:
    if not condition:
        raise ShapeError(f"expected {expectation}")


def require_axis(axis: int, x: TensorType) -> None:
    require(0 <= axis < x.rank, "an axis that exists")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Op(ABC):
    """A pure function of its inputs. Its fields are its attributes, so equal ops do equal work."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)  # so that every op is immutable and compares by its fields

    @abstractmethod
    def shape_rule(self, *inputs: Any, **unused: Any) -> TensorType:
        """The type of the result, from the inputs' types. Each op names its own inputs."""

    @abstractmethod
    def macs(self, inputs: Types, output: TensorType) -> int:
        """Multiply-accumulates (MACs) with weights, for one sample."""

    @abstractmethod
    def reads(self, x: TensorType) -> Reads:
        """The cells of x that one cell of the result depends on, for receptive fields."""

    @abstractmethod
    def caption(self, inputs: Types, output: TensorType) -> Caption: ...

    @property
    @abstractmethod
    def scheduling(self) -> Scheduling: ...

    def accepts(self, dtypes: list[DType]) -> bool:
        """An op takes only floats, unless it says otherwise."""
        return all(dtype is DType.FLOAT32 for dtype in dtypes)

    def infer(self, inputs: Types) -> TensorType:
        """Check the inputs' dtypes, and apply the shape rule."""
        if not self.accepts(dtypes := [x.dtype for x in inputs]):
            raise ShapeError(f"{self.name} does not take {attribute_text(tuple(dtypes))}")
        return self.shape_rule(*inputs)

    @property
    def name(self) -> str:
        """`MaxPool` is `max_pool`."""
        return re.sub("(?<=.)(?=[A-Z])", "_", type(self).__name__).lower()

    @property
    def attributes(self) -> str:
        """`kernel=3×3, stride=2×2`. Those at their default values are left out."""
        return ", ".join(
            attribute_text(value) if is_dataclass(value) else f"{name}={attribute_text(value)}"
            for name, value in vars(self).items()
            if value != getattr(type(self), name, None)
        )

    @property
    def inline_text(self) -> str | None:
        """How a printed graph writes its result as an operand, if it gets no line of its own."""
        return None


class SimpleOp(Op):
    """The family of ops that have no MACs, and whose name is all that a diagram needs."""

    def macs(self, inputs: Types, output: TensorType) -> int:
        return 0

    def caption(self, inputs: Types, output: TensorType) -> Caption:
        return Caption()


def attribute_text(value: object) -> str:
    match value:
        case Op():
            return value.attributes
        case tuple():
            return f"[{', '.join(map(attribute_text, value))}]"
        case Enum():
            return str(value.value)
    return f"{value:.6g}" if isinstance(value, float) else str(value)


Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])


class OpTable(Generic[Result]):
    """A function for each kind of op, such as its kernel. Ops themselves know no back end."""

    def __init__(self, subject: str) -> None:
        self.subject = subject
        self.functions: dict[type[Op], Callable[..., Result]] = {}

    def register(self, *kinds: type[Op]) -> Callable[[Function], Function]:
        def add(function: Function) -> Function:
            self.functions.update(dict.fromkeys(kinds, function))
            return function

        return add

    def __getitem__(self, op: Op) -> Callable[..., Result]:
        if type(op) not in self.functions:
            raise NotImplementedError(f"{op.name} has no {self.subject}")
        return self.functions[type(op)]
