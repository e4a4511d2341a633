"""Asking the `onnx` package about single nodes: their values on constants, and their shapes."""

from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, TypeProto, helper, numpy_helper

from dlfc.compiler.base import limits
from dlfc.compiler.importer.onnx.call import Call, Value
from dlfc.compiler.importer.onnx.steps import UnsupportedError, demand
from dlfc.compiler.importer.onnx.values import Flowing, Known
from dlfc.compiler.ir import Shape

# What exporters do to weights and to shapes. None of them loops, and none is random.
FOLDABLE = frozenset(
    """Abs Add Cast CastLike Ceil Clip Concat Constant ConstantOfShape DequantizeLinear Div Equal
    Exp Expand Flatten Floor Gather Greater Identity Less Max Min Mod Mul Neg Not Pad Pow Range
    Reciprocal ReduceL2 ReduceMax ReduceMin ReduceProd ReduceSum Reshape Shape Size Slice Split Sqrt
    Squeeze Sub Tile Transpose Unsqueeze Where""".split()  # noqa: SIM905
)
# These leave a weight the same weight, so it keeps its name.
MOVES = ("Cast", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze")
SMALL = 64  # elements; shape inference reads only operands that hold sizes


def folded(call: Call, other_batch: int) -> list[Known]:
    """The results of a node that needs no sample: it reads constants, or only a shape."""
    demand(call.node.op_type in FOLDABLE, "dlfc does not evaluate it on constants")
    for shape in inferred_shapes(call):
        limits.WEIGHT_BYTES.check(4 * prod(shape or ()))
    first = second = evaluated(call.node, call.opset, [_array(x, call.batch) for x in call.inputs])
    if call.flowing_inputs or call.follows_batch:
        operands = [_other_array(x, other_batch) for x in call.inputs]
        second = evaluated(call.node, call.opset, operands)
    moved = call.inputs[0] if call.node.op_type in MOVES else None
    return [
        Known(
            array,
            None if array is other or np.array_equal(array, other) else other,
            moved.stored_as if isinstance(moved, Known) else name,
        )
        for array, other, name in zip(first, second, call.node.output, strict=True)
    ]


def _array(value: Value | None, batch: int) -> np.ndarray | None:
    if isinstance(value, Flowing):  # only its shape is read, so this takes no memory
        return np.broadcast_to(np.float32(0), (batch, *value.shape))
    return value.array if value else None


def _other_array(value: Value | None, other_batch: int) -> np.ndarray | None:
    if isinstance(value, Known) and value.at_other_batch is not None:
        return value.at_other_batch
    return _array(value, other_batch)


def evaluated(node: NodeProto, opset: int, inputs: Sequence[np.ndarray | None]) -> list[np.ndarray]:
    try:
        if node.op_type == "ConstantOfShape":
            return [_filled(node, inputs[0])]
        pairs = zip(node.input, inputs, strict=True)
        feeds = {name: array for name, array in pairs if array is not None}
        with np.errstate(all="ignore"):
            return list(map(np.asarray, _evaluator(node, opset, feeds).run(None, feeds)))
    except Exception as error:  # a damaged node can raise anything in there
        raise UnsupportedError(f"it cannot be evaluated: {error}") from None


def _filled(node: NodeProto, shape: np.ndarray | None) -> np.ndarray:
    """Some files have all their weights so, and a broadcast takes no memory."""
    value = numpy_helper.to_array(node.attribute[0].t) if node.attribute else np.float32(0)
    return np.broadcast_to(value.reshape(()), () if shape is None else tuple(shape.ravel()))


def _evaluator(node: NodeProto, opset: int, inputs: Iterable[str]) -> Any:
    """The node goes into a graph, because a bare one would be read by the newest opset's rules."""
    from onnx.reference import ReferenceEvaluator

    described = helper.make_empty_tensor_value_info
    graph = helper.make_graph([node], "", [*map(described, inputs)], [*map(described, node.output)])
    return ReferenceEvaluator(graph, {"": opset})


def inferred_shapes(call: Call) -> list[Shape | None]:
    """Of each output, batch axis included; None where ONNX's own rules cannot tell."""
    types: dict[str, TypeProto] = {}
    data: dict[str, TensorProto] = {}
    try:
        for name, value in zip(call.node.input, call.inputs, strict=True):
            if (array := _array(value, call.batch)) is not None:
                kind = helper.np_dtype_to_tensor_dtype(array.dtype)
                types[name] = helper.make_tensor_type_proto(kind, array.shape)
                if isinstance(value, Known) and array.size <= SMALL:
                    data[name] = numpy_helper.from_array(array, name)
        schema = onnx.defs.get_schema(call.node.op_type, call.opset, call.node.domain)
        found: Mapping[str, TypeProto] = onnx.shape_inference.infer_node_outputs(
            schema, call.node, types, data, opset_imports=[helper.make_opsetid("", call.opset)]
        )
    except Exception:  # an operator that it does not know, or one that is used wrongly
        found = {}
    return [_shape(found.get(name)) for name in call.node.output]


def _shape(described: TypeProto | None) -> Shape | None:
    if described is None or not described.tensor_type.HasField("shape"):
        return None
    sizes = tuple(each.dim_value for each in described.tensor_type.shape.dim)
    return sizes if all(size > 0 for size in sizes) else None
