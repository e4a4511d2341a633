"""Resize, whose many modes are honoured where they come to the same as `upsample`."""

from collections.abc import Callable

import numpy as np

from dlfc.compiler.importer.onnx.call import Call, operator
from dlfc.compiler.importer.onnx.operators.shape import with_spatial_axes
from dlfc.compiler.importer.onnx.steps import demand, per_axis
from dlfc.compiler.importer.onnx.values import Flowing
from dlfc.compiler.layers.arguments import Word

# Where new cell i lies on the old axis, for a whole scale and an old size.
COORDINATES: dict[str, Callable[[np.ndarray, int, int], np.ndarray]] = {
    "half_pixel": lambda i, scale, size: (i + 0.5) / scale - 0.5,
    "half_pixel_symmetric": lambda i, scale, size: (i + 0.5) / scale - 0.5,
    "pytorch_half_pixel": lambda i, scale, size: (i + 0.5) / scale - 0.5,
    "tf_half_pixel_for_nn": lambda i, scale, size: (i + 0.5) / scale,
    "asymmetric": lambda i, scale, size: i / scale,
    "align_corners": lambda i, scale, size: i * (size - 1) / max(size * scale - 1, 1),
}
ROUNDINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
PROBED_CELLS = 2**16


@operator("Resize", "Upsample")
def resize(call: Call) -> Flowing:
    x, scales = call.x, _scales(call)
    mode = call.get("mode", "nearest").removeprefix("bi")
    demand(mode in ("nearest", "linear"), f"dlfc has no {mode} interpolation")
    old = call.opset < 11
    coordinates = "asymmetric" if old else call.get("coordinate_transformation_mode", "half_pixel")
    rounding = "floor" if old else call.get("nearest_mode", "round_prefer_floor")
    demand(coordinates in COORDINATES, f"dlfc has no coordinate mode {coordinates}")
    for axis, scale in scales.items():
        size = x.shape[axis]
        cells = np.arange(min(size * scale, PROBED_CELLS))
        theirs, ours = (
            COORDINATES[each](cells, scale, size) for each in (coordinates, "half_pixel")
        )
        if mode == "nearest":
            theirs, ours = ROUNDINGS[rounding](theirs), cells // scale
        same = np.allclose(theirs.clip(0, size - 1), ours.clip(0, size - 1), rtol=0)
        demand(same, f"its coordinate mode {coordinates} reads other cells than `upsample` does")
    return (
        upsampled(x, scales, Word.NEAREST if mode == "nearest" else Word.BILINEAR) if scales else x
    )


def upsampled(x: Flowing, scales: dict[int, int], mode: Word) -> Flowing:
    x, spatial = with_spatial_axes(x, scales)
    return x.then("upsample", scale=per_axis([scales.get(axis, 1) for axis in spatial]), mode=mode)


def _scales(call: Call) -> dict[int, int]:
    """For each axis that changes."""
    whole = (call.batch, *call.x.shape)
    axes = call.get("axes", range(len(whole)))
    if call.has(3) and call.known(3).array.size:
        demand(call.get("keep_aspect_ratio_policy", "stretch") == "stretch", "it keeps proportions")
        sizes = call.sizes(3, "sizes", axes)
        scales = [size / whole[axis] for axis, size in zip(axes, sizes, strict=True)]
    else:
        scales = call.numbers(1 if call.opset < 11 else 2, "scales")
    demand(all(s >= 1 and s % 1 == 0 for s in scales), "dlfc only enlarges, by whole scales")
    return {call.axis(axis): int(s) for axis, s in zip(axes, scales, strict=True) if s != 1}
