"""Pools, and reductions, which are global pools along some axes."""

from collections.abc import Sequence
from math import prod

from dlfc.compiler.importer.onnx.call import Call, operator
from dlfc.compiler.importer.onnx.operators.windows import slides, window_arguments
from dlfc.compiler.importer.onnx.steps import demand, layer_step, per_axis
from dlfc.compiler.importer.onnx.values import Flowing, reshaped
from dlfc.compiler.layers.arguments import Word


@operator("MaxPool", "AveragePool")
def pool(call: Call) -> Flowing:
    x, kernel = call.x, call.get("kernel_shape")
    axes, kind = slides(call, kernel), "maxpool" if call.node.op_type == "MaxPool" else "avgpool"
    demand(all(axis.dilation == 1 for axis in axes), "dlfc's pools have no dilation")
    size, arguments = per_axis(kernel), window_arguments(call, axes)
    padding = arguments["padding"]
    if tuple(kernel) == x.shape[1:] and padding == 0:
        return _reduced(x, f"global_{kind}", range(1, len(x.axes)), keep=True)
    if arguments["stride"] == size:
        del arguments["stride"]
    counts, by_default = bool(call.get("count_include_pad")), padding is not Word.SAME
    if kind == "avgpool" and padding != 0 and counts != by_default:
        arguments["count_padding"] = counts
    ceil = bool(call.get("ceil_mode")) and not call.get("auto_pad", "").startswith("SAME")
    return Flowing.of(layer_step(kind, [x.settled()], size=size, ceil=ceil, **arguments))


@operator("GlobalAveragePool", "GlobalMaxPool")
def global_pool(call: Call) -> Flowing:
    kind = "global_maxpool" if call.node.op_type == "GlobalMaxPool" else "global_avgpool"
    return _reduced(call.x, kind, range(1, len(call.x.axes)), keep=True)


@operator("ReduceMean", "ReduceMax", "ReduceSum")
def reduce(call: Call) -> Flowing:
    """A sum is the mean times the count. Without axes, it takes the batch too, and is refused."""
    x, written = call.x, call.numbers(1, "axes")
    if not written and call.get("noop_with_empty_axes"):
        return x
    axes = sorted({call.axis(axis) for axis in written or [0]})
    kind = "global_maxpool" if call.node.op_type == "ReduceMax" else "global_avgpool"
    y, count = _reduced(x, kind, axes, call.get("keepdims", 1)), prod(x.shape[i] for i in axes)
    return y.then("rescale", factor=count) if call.node.op_type == "ReduceSum" else y


def _reduced(x: Flowing, kind: str, axes: Sequence[int], keep: bool) -> Flowing:
    """Our global pools keep the first axis and reduce one or two others, so arrange for that."""
    kept = [axis for axis in range(len(x.axes)) if axis not in axes]
    if len(kept) == 1 and len(axes) in (1, 2):
        step = layer_step(kind, [x.leading(kept[0], whole=True).step])
    else:
        sizes = tuple(x.shape[axis] for axis in kept)
        matrix = (prod(sizes), prod(x.shape[axis] for axis in axes))
        step = layer_step(kind, [reshaped(x.transposed([*kept, *axes]).settled(), matrix)])
        step = reshaped(step, sizes or (1,))
    remaining = range(len(x.axes)) if keep else kept
    return Flowing(step, tuple(kept.index(axis) if axis in kept else None for axis in remaining))
