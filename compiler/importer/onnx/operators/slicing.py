"""Operators that take a part of a tensor."""

from itertools import accumulate

from dlfc.compiler.importer.onnx.boundary import SYMBOLIC_BATCHES
from dlfc.compiler.importer.onnx.call import Call, operator
from dlfc.compiler.importer.onnx.operators.shape import with_spatial_axes
from dlfc.compiler.importer.onnx.steps import demand, per_axis
from dlfc.compiler.importer.onnx.values import Flowing

TO_THE_END = 2**31 - 1  # exporters write the largest integer, of 32 bits or of 64


@operator("Slice")
def strided_slice(call: Call) -> Flowing:
    x, axes = call.x, call.numbers(3, "axes")
    starts, ends = call.sizes(1, "starts", axes), call.sizes(2, "ends", axes)
    axes, steps = axes or range(len(starts)), call.numbers(4, "steps", [1] * len(starts))
    kept = {}
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        demand(step > 0, "it runs backwards")
        whole = range((_batch_to_cover(call, end), *x.shape)[axis])
        if (cells := whole[start:end:step]) != whole:
            kept[call.axis(axis)] = cells
    return _part(x, kept)


def _batch_to_cover(call: Call, end: int) -> int:
    """A slice of an open batch axis keeps every sample only if it ends with the batch, or never."""
    return TO_THE_END if call.batch in SYMBOLIC_BATCHES and end != call.batch else call.batch


@operator("Split")
def split(call: Call) -> list[Flowing]:
    axis, count = call.axis(call.get("axis", 0)), len(call.node.output)
    cells = range(call.x.shape[axis])
    sizes = call.numbers(1, "split") or [-(-len(cells) // count)] * count
    ends = zip(sizes, accumulate(sizes), strict=True)
    return [_part(call.x, {axis: cells[end - size : end]}) for size, end in ends]


@operator("Gather")
def gather(call: Call) -> Flowing:
    x, axis, indices = call.x, call.axis(call.get("axis", 0)), call.constant(1)
    cells = [range(x.shape[axis])[index] for index in indices.ravel()]
    run = range(cells[0], cells[0] + len(cells))
    demand(indices.ndim <= 1 and cells == list(run), "its indices are not one run of cells")
    y = _part(x, {axis: run})
    return y if indices.ndim else y.transposed([i for i in range(len(y.axes)) if i != axis])


def _part(x: Flowing, kept: dict[int, range]) -> Flowing:
    """Channels are taken by `part`, and cells by `crop`. A pool of size 1 then skips some."""
    demand(all(kept.values()), "its result is empty")
    kept = {axis: cells for axis, cells in kept.items() if len(cells) < x.shape[axis]}
    for axis, cells in list(kept.items()):
        if (x.axes[axis] == 0 or len(x.axes) > 3) and (cells.step == 1 or len(cells) == 1):
            x = x.leading(axis).then("part", start=cells.start, size=len(kept.pop(axis)))
    if not kept:
        return x
    x, spatial = with_spatial_axes(x, kept)
    ranges = [kept.get(axis, range(x.shape[axis])) for axis in spatial]
    fulls = x.step.shape[1:]
    if any(cells != range(0, full, cells.step) for cells, full in zip(ranges, fulls, strict=True)):
        starts, sizes = [r.start for r in ranges], [r[-1] + 1 - r.start for r in ranges]
        centred = starts == [(full - size) // 2 for full, size in zip(fulls, sizes, strict=True)]
        x = x.then("crop", size=per_axis(sizes), start=None if centred else per_axis(starts))
    strides = [cells.step for cells in ranges]
    return x.then("maxpool", size=1, stride=per_axis(strides)) if max(strides) > 1 else x
