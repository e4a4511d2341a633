"""An ONNX model as the parts of its file, with each large array left where it lies.

Putting an array into a protobuf message, and writing that out, copies it five times. For a large
network that takes longer than all the rest of an export. But a field of bytes or of a message is
only its number, its length and its contents, so we can put those around the arrays ourselves,
and skip them when we read.
"""

from collections.abc import Mapping
from io import SEEK_CUR
from typing import BinaryIO

import numpy as np
from onnx import GraphProto, ModelProto, StringStringEntryProto, TensorProto, helper

Parts = list[bytes | memoryview]
NUMBER, WITH_LENGTH = 0, 2  # the wire types of a whole number, and of such a field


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


def metadata_of(file: BinaryIO) -> dict[str, str]:
    """A model's metadata, without reading its graph. It stops at anything that no model has."""
    entries = []
    while (key := _read_varint(file)) and (value := _read_varint(file)) is not None:
        number, wire_type = divmod(key, 8)
        if (number, wire_type) == (ModelProto.METADATA_PROPS_FIELD_NUMBER, WITH_LENGTH):
            entries.append(StringStringEntryProto.FromString(file.read(value)))
        elif wire_type == WITH_LENGTH:
            file.seek(value, SEEK_CUR)
        elif wire_type != NUMBER:
            break
    return {entry.key: entry.value for entry in entries}


def _field(number: int, contents: Parts) -> Parts:
    return [_varint(number << 3 | WITH_LENGTH) + _varint(sum(map(len, contents))), *contents]


def _varint(number: int) -> bytes:
    """Seven bits to a byte, the lowest first. The top bit says that more follow."""
    rest, low = divmod(number, 128)
    return bytes([128 + low]) + _varint(rest) if rest else bytes([low])


def _read_varint(file: BinaryIO) -> int | None:
    """None at the end of the file, and for a number past the 31 bits of a message's length."""
    number = 0
    for shift in range(0, 35, 7):
        if not (byte := file.read(1)):
            break
        number += byte[0] % 128 << shift
        if byte[0] < 128:
            return number if number < 2**31 else None
    return None
