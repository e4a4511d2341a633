"""What every operation has in common."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from dlfc.compiler.ir.types import TensorType


class ShapeError(Exception):
    """An op was given inputs that its shape rule refuses: a fault in dlfc, not in the program.

    Layers check users' mistakes first, because only they can say what to do about them.
    """


def require(condition: bool, expectation: str) -> None:
    if not condition:
        raise ShapeError(f"expected {expectation}")


@dataclass(frozen=True)
class Op:
    """A pure function of its inputs. Its fields are its attributes, so equal ops do equal work."""

    @property
    def name(self) -> str:
        """`MaxPool` is `max_pool`."""
        return re.sub("(?<=.)(?=[A-Z])", "_", type(self).__name__).lower()

    def infer(self, inputs: Sequence[TensorType]) -> TensorType:
        """The shape rule: the type of the result."""
        raise NotImplementedError

    def macs(self, inputs: Sequence[TensorType], output: TensorType) -> int:
        """Multiply-accumulates with weights, for one sample."""
        return 0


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
