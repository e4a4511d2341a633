"""The attributes that convolutions and pools share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dlfc.compiler.importer.onnx.call import Call
from dlfc.compiler.importer.onnx.steps import demand, margins, per_axis
from dlfc.compiler.layers.arguments import Word
from dlfc.compiler.layers.windows import padded_to
from dlfc.compiler.ops import WindowAxis


def slides(call: Call, kernel: Sequence[int]) -> list[WindowAxis]:
    count = len(kernel)
    demand(count in (1, 2), f"it has {count} spatial axes, and dlfc takes one or two")
    explicit = call.get("auto_pad", "NOTSET") in ("NOTSET", "")
    pads = call.get("pads", [0] * 2 * count) if explicit else [0] * 2 * count
    columns = (call.get("strides", [1] * count), call.get("dilations", [1] * count))
    return [
        WindowAxis(*row) for row in zip(kernel, *columns, pads[:count], pads[count:], strict=True)
    ]


def window_arguments(call: Call, axes: Sequence[WindowAxis]) -> dict[str, Any]:
    """`stride` and `padding`. Uneven padding reads best as `same`, where it is that."""
    same = [
        padded_to(axis, axis.covered(-(-size // axis.stride)) - size)
        for axis, size in zip(axes, call.x.shape[1:], strict=True)
    ]
    mode = call.get("auto_pad", "NOTSET")
    if mode == "SAME_LOWER":
        axes = [replace(axis, before=axis.after, after=axis.before) for axis in same]
    uneven = any(axis.before != axis.after for axis in axes)
    is_same = mode == "SAME_UPPER" or (uneven and axes == same)
    return {
        "stride": per_axis([axis.stride for axis in axes]),
        "padding": Word.SAME if is_same else margins([(axis.before, axis.after) for axis in axes]),
    }
