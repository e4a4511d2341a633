"""What an op's ONNX mapping writes with."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper

from dlfc.compiler.ir import Node
from dlfc.compiler.ir.op import OpTable
from dlfc.compiler.ops import Padding

# A mapping takes (writer, op, the names of the inputs…) and returns the name of the result.
MAPPINGS: OpTable[str] = OpTable("ONNX mapping")
mapping = MAPPINGS.register
TensorMaker = Callable[[np.ndarray, str], TensorProto]  # from an array and its name


class Names:
    """Gives out `name`, and then `name_2`, `name_3` and so on."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken = set(reserved)
        self._repeats: dict[str, int] = {}

    def unique(self, name: str) -> str:
        chosen = name
        while chosen in self._taken:
            self._repeats[name] = self._repeats.get(name, 1) + 1
            chosen = f"{name}_{self._repeats[name]}"
        self._taken.add(chosen)
        return chosen


@dataclass
class Writer:
    value_names: Names
    tensor_of: TensorMaker
    node_names: Names = field(default_factory=Names)
    node: Node = field(init=False)  # the one being mapped
    layer_name: str = field(init=False)  # what its ONNX nodes are named after
    nodes: list[NodeProto] = field(default_factory=list)
    initializers: list[TensorProto] = field(default_factory=list)

    def emit(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """Nodes and values are named apart in ONNX, so a node keeps its layer's name even where
        that is also the name of an output."""
        name = self.node_names.unique(self.layer_name)
        result = self.value_names.unique(name)
        self.nodes.append(helper.make_node(op_type, inputs, [result], name=name, **attributes))
        return result

    def store(self, name: str, array: np.ndarray) -> str:
        self.initializers.append(self.tensor_of(array, self.value_names.unique(name)))
        return self.initializers[-1].name

    def constant(self, role: str, array: np.ndarray) -> str:
        return self.store(f"{self.layer_name}.{role}", array)

    def number(self, role: str, value: float) -> str:
        return self.constant(role, np.array(value, np.float32))

    def integers(self, role: str, values: Iterable[int]) -> str:
        return self.constant(role, np.array(list(values), np.int64))


def onnx_pads(padding: Padding) -> list[int]:
    """ONNX lists all the starts and then all the ends."""
    return [before for before, _ in padding] + [after for _, after in padding]
