"""The ONNX mappings of `compiler/ops/shape.py`."""

import numpy as np

from dlfc.compiler import ops
from dlfc.compiler.export.onnx.writer import Writer, mapping, onnx_pads
from dlfc.compiler.ir import Shape


@mapping(ops.Reshape)
def reshape(writer: Writer, op: ops.Reshape, x: str) -> str:
    if len(op.shape) == 1:
        return writer.emit("Flatten", x, axis=1)
    return writer.emit("Reshape", x, writer.integers("shape", [0, *op.shape]))  # 0 keeps the batch


@mapping(ops.Transpose)
def transpose(writer: Writer, op: ops.Transpose, x: str) -> str:
    return writer.emit("Transpose", x, perm=[0, *(axis + 1 for axis in op.axes)])


@mapping(ops.Concat)
def concat(writer: Writer, op: ops.Concat, *parts: str) -> str:
    return writer.emit("Concat", *parts, axis=1)


@mapping(ops.Pad)
def pad(writer: Writer, op: ops.Pad, x: str) -> str:
    return writer.emit("Pad", x, writer.integers("pads", onnx_pads(((0, 0), (0, 0), *op.padding))))


@mapping(ops.Slice)
def part(writer: Writer, op: ops.Slice, x: str) -> str:
    return _slice(writer, x, 1, (op.start,), (op.size,))


@mapping(ops.Crop)
def crop(writer: Writer, op: ops.Crop, x: str) -> str:
    return _slice(writer, x, 2, op.start, op.size)


def _slice(writer: Writer, x: str, first_axis: int, starts: Shape, sizes: Shape) -> str:
    return writer.emit(
        "Slice",
        x,
        writer.integers("starts", starts),
        writer.integers("ends", map(sum, zip(starts, sizes, strict=True))),
        writer.integers("axes", range(first_axis, first_axis + len(sizes))),
    )


@mapping(ops.Upsample)
def upsample(writer: Writer, op: ops.Upsample, x: str) -> str:
    scales = writer.constant("scales", np.array([1, 1, *op.scale], np.float32))
    if op.mode == "nearest":
        how = {
            "mode": "nearest",
            "coordinate_transformation_mode": "asymmetric",
            "nearest_mode": "floor",
        }
    else:
        how = {"mode": "linear", "coordinate_transformation_mode": "half_pixel"}
    return writer.emit("Resize", x, "", scales, **how)
