"""Asking the `onnx` package about single nodes: their values on constants, and their shapes."""

from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, TypeProto, helper, numpy_helper

from dlfc.compiler import limits
from dlfc.compiler.ir import Shape
from dlfc.compiler.onnx.importing.call import Call, Value
from dlfc.compiler.onnx.importing.steps import UnsupportedError, demand
from dlfc.compiler.onnx.importing.values import Flowing, Known

# What exporters do to weights and to shapes. None of them loops, and none is random.
FOLDABLE = frozenset(
    """Abs Add Cast CastLike Ceil Clip Concat Constant ConstantOfShape DequantizeLinear Div Equal
    Exp Expand Flatten Floor Gather Greater Identity Less Max Min Mod Mul Neg Not Pad Pow Range
    Reciprocal ReduceL2 ReduceMax ReduceMin ReduceProd ReduceSum Reshape Shape Size Slice Split Sqrt
    Squeeze Sub Tile Transpose Unsqueeze Where""".split()  # noqa: SIM905
)
SMALL = 64  # elements; shape inference reads only operands that hold sizes


def folded(call: Call, other_batch: int) -> list[Known]:
    """The results of a node that needs no sample: it reads constants, or only a shape."""
    demand(call.node.op_type in FOLDABLE, "dlfc does not evaluate it on constants")
    for shape in inferred_shapes(call):
        limits.WEIGHT_BYTES.check(4 * prod(shape or ()))
    first = evaluated(call.node, call.opset, [_array(v, call.batch) for v in call.inputs])
    second = first
    if any(isinstance(v, Flowing) or (v and v.at_other_batch is not None) for v in call.inputs):
        second = evaluated(
            call.node, call.opset, [_array(v, other_batch, True) for v in call.inputs]
        )
    source = call.inputs[0] if call.inputs else None
    moved = call.node.op_type in (
        "Cast",
        "Identity",
        "Reshape",
        "Squeeze",
        "Transpose",
        "Unsqueeze",
    )
    return [
        Known(
            a,
            None if a is b or np.array_equal(a, b) else b,
            source.stored_as if moved and isinstance(source, Known) else name,
        )
        for a, b, name in zip(first, second, call.node.output, strict=True)
    ]


def _array(value: Value | None, batch: int, other: bool = False) -> np.ndarray | None:
    if isinstance(value, Flowing):  # it takes no memory
        return np.broadcast_to(np.float32(0), (batch, *value.shape))
    if value and other and value.at_other_batch is not None:
        return value.at_other_batch
    return value.array if value else None


def evaluated(node: NodeProto, opset: int, inputs: Sequence[np.ndarray | None]) -> list[np.ndarray]:
    try:
        if node.op_type == "ConstantOfShape":  # some files have all their weights so
            value = numpy_helper.to_array(node.attribute[0].t) if node.attribute else np.float32(0)
            return [
                np.broadcast_to(
                    value.reshape(()), tuple(np.ravel(inputs[0] if inputs[0] is not None else ()))
                )
            ]
        feeds = {name: a for name, a in zip(node.input, inputs, strict=True) if a is not None}
        with np.errstate(all="ignore"):
            return list(map(np.asarray, _evaluator(node, opset, feeds).run(None, feeds)))
    except Exception as error:  # a damaged node can raise anything in there
        raise UnsupportedError(f"it cannot be evaluated: {error}") from None


def _evaluator(node: NodeProto, opset: int, inputs: Iterable[str]) -> Any:
    """Given a bare node, it would take that for the newest opset's."""
    from onnx.reference import ReferenceEvaluator

    ends = (
        [helper.make_empty_tensor_value_info(n) for n in each] for each in (inputs, node.output)
    )
    return ReferenceEvaluator(helper.make_graph([node], "", next(ends), next(ends)), {"": opset})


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
