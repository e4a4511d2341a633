"""An ONNX model as the parts of its file, with each large array left where it lies.

Putting an array into a protobuf message, and writing that out, copies it five times. For a large
network that takes longer than all the rest of an export. But a field of bytes or of a message is
only its number, its length and its contents, so we can put those around the arrays ourselves.
"""

from collections.abc import Mapping

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, helper

Parts = list[bytes | memoryview]
WITH_LENGTH = 2  # the wire type of such a field


def without_data(array: np.ndarray, name: str) -> TensorProto:
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    return TensorProto(name=name, data_type=kind, dims=array.shape)


def raw_data(array: np.ndarray) -> memoryview:
    return (
        np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data
    )


def serialized(model: ModelProto, arrays: Mapping[str, np.ndarray]) -> Parts:
    """`arrays` have the data of the initializers, by name. It takes the model apart."""
    initializers: Parts = []
    for tensor in model.graph.initializer:
        data = _field(TensorProto.RAW_DATA_FIELD_NUMBER, [raw_data(arrays[tensor.name])])
        initializers += _field(
            GraphProto.INITIALIZER_FIELD_NUMBER, [tensor.SerializeToString(), *data]
        )
    model.graph.ClearField("initializer")
    graph = [model.graph.SerializeToString(deterministic=True), *initializers]
    model.ClearField("graph")
    return [
        model.SerializeToString(deterministic=True),
        *_field(ModelProto.GRAPH_FIELD_NUMBER, graph),
    ]


def _field(number: int, contents: Parts) -> Parts:
    return [_varint(number << 3 | WITH_LENGTH) + _varint(sum(map(len, contents))), *contents]


def _varint(number: int) -> bytes:
    """Seven bits to a byte, the lowest first. The top bit says that more follow."""
    rest, low = divmod(number, 128)
    return bytes([128 + low]) + _varint(rest) if rest else bytes([low])
