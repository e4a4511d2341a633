"""One node of the file, as its operator's translation sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, TypeVar

import numpy as np
from onnx import NodeProto, helper

from dlfc.compiler.importer.onnx.names import layer_name
from dlfc.compiler.importer.onnx.steps import UnsupportedError, decimal, demand
from dlfc.compiler.importer.onnx.values import Flowing, Known

Value = Known | Flowing


@dataclass(frozen=True)
class Call:
    node: NodeProto
    inputs: Sequence[Value | None]  # None for an optional one that is left out
    opset: int
    batch: int  # the size that stands for the batch in shape arithmetic

    @cached_property
    def attributes(self) -> dict[str, Any]:
        found = {each.name: helper.get_attribute_value(each) for each in self.node.attribute}
        return {
            name: value.decode(errors="replace") if isinstance(value, bytes) else value
            for name, value in found.items()
        }

    def get(self, name: str, default: Any = None) -> Any:
        value = self.attributes.get(name, default)
        return decimal(value) if isinstance(value, float) else value

    def has(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    @property
    def x(self) -> Flowing:
        """The first input, which for most operators is the data."""
        return self.flowing(0)

    @property
    def flowing_inputs(self) -> list[Flowing]:
        return [value for value in self.inputs if isinstance(value, Flowing)]

    @property
    def follows_batch(self) -> bool:
        """Whether some known input depends on the batch size."""
        return any(
            isinstance(each, Known) and each.at_other_batch is not None for each in self.inputs
        )

    def flowing(self, index: int) -> Flowing:
        value = self.inputs[index]
        if not isinstance(value, Flowing):
            raise UnsupportedError(f"its input {index + 1} is a constant, with no batch axis")
        return value

    def known(self, index: int) -> Known:
        value = self.inputs[index]
        if not isinstance(value, Known):
            raise UnsupportedError(f"its input {index + 1} is computed, and not stored")
        return value

    def constant(self, index: int) -> np.ndarray:
        """A known input that is the same at every batch size."""
        known = self.known(index)
        demand(known.at_other_batch is None, _follows_the_batch(index))
        return known.array

    def numbers(self, index: int, name: str, default: Any = None) -> Any:
        """What older opsets give as an attribute, and newer ones as an input."""
        return self.constant(index).tolist() if self.has(index) else self.get(name, default)

    def sizes(self, index: int, name: str, axes: Sequence[int] | None) -> Any:
        """`numbers` along these axes, or all. Only the batch axis's may follow the batch size."""
        if not self.has(index):
            return self.get(name)
        known, rank = self.known(index), len(self.x.axes) + 1
        if known.at_other_batch is not None:
            following = compress(axes or range(rank), known.array != known.at_other_batch)
            demand(not any(axis % rank for axis in following), _follows_the_batch(index))
        return known.array.tolist()

    def axis(self, written: int, rank: int | None = None) -> int:
        """Counted from 0 after the batch. `rank` includes the batch."""
        rank = len(self.x.axes) + 1 if rank is None else rank
        demand(-rank <= written < rank, f"it has no axis {written}")
        demand(written % rank, "it works across the batch axis")
        return written % rank - 1

    def named(self, result: Flowing, weight: int) -> Flowing:
        """Give a layer the name that goes with this input, its main weight."""
        result.step.stored_as = self.known(weight).stored_as
        result.step.name = layer_name(result.step.stored_as, self.node.name)
        return result


def _follows_the_batch(index: int) -> str:
    return f"its input {index + 1} depends on the batch size"


Translation = Callable[[Call], Flowing | Sequence[Flowing]]
Function = TypeVar("Function", bound=Translation)
OPERATORS: dict[str, Translation] = {}


def operator(*op_types: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        OPERATORS.update(dict.fromkeys(op_types, function))
        return function

    return register
