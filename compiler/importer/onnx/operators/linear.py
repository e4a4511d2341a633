"""Dense layers and convolutions."""

from typing import Any

import numpy as np

from dlfc.compiler.importer.onnx.call import Call, operator
from dlfc.compiler.importer.onnx.operators.arithmetic import affine, merged
from dlfc.compiler.importer.onnx.operators.windows import slides, window_arguments
from dlfc.compiler.importer.onnx.steps import demand, layer_step, margins, per_axis
from dlfc.compiler.importer.onnx.values import Flowing, Known


@operator("Gemm")
def gemm(call: Call) -> Flowing:
    """α·A·B + β·C"""
    demand(not call.get("transA"), "transA works across the batch axis")
    matrix, alpha, beta = call.constant(1), call.get("alpha", 1.0), call.get("beta", 1.0)
    weight = matrix if call.get("transB") else matrix.T
    y = call.named(_dense(call.x, weight if alpha == 1 else weight * np.float32(alpha)), 1)
    if not call.has(2) or not beta:
        return y
    if isinstance(call.inputs[2], Flowing):
        other = call.flowing(2)
        return merged("add", [y, other if beta == 1 else other.then("rescale", factor=beta)])
    bias = call.constant(2) * np.float32(beta)
    return affine(y, "Add", np.broadcast_to(bias, np.broadcast_shapes(bias.shape, y.shape)))


@operator("MatMul")
def matmul(call: Call) -> Flowing:
    if isinstance(call.inputs[0], Known):  # W·x is (xᵀ·Wᵀ)ᵀ
        x = call.flowing(1)
        demand(len(x.axes) >= 2, "it works across the batch axis")
        swap = [*range(len(x.axes) - 2), len(x.axes) - 1, len(x.axes) - 2]
        return call.named(_dense(x.transposed(swap), call.constant(0)), 0).transposed(swap)
    demand(call.x.axes, "it works across the batch axis")
    matrix = call.constant(1)
    y = call.named(_dense(call.x, np.atleast_2d(matrix.T)), 1)
    return y if matrix.ndim > 1 else y.transposed(range(len(y.axes) - 1))


def _dense(x: Flowing, weight: np.ndarray) -> Flowing:
    """On the last axis. On an image, that is a 1×1 convolution."""
    demand(weight.ndim == 2, "its weights are not one matrix")
    last = len(x.axes) - 1
    is_rows = len(x.axes) <= 2 and x.axes[last] != len(x.step.shape) - 1
    if x.axes[last] is None or is_rows or len(x.step.shape) > len(x.axes):
        x = Flowing.of(x.settled())
    if len(x.step.shape) <= 2:
        return x.then("dense", weights={"weight": weight}, units=len(weight), bias=False)
    kernels = {"weight": weight[..., np.newaxis, np.newaxis]}
    return x.leading(last).then("conv", weights=kernels, filters=len(weight), kernel=1, bias=False)


@operator("Conv")
def conv(call: Call) -> Flowing:
    weight = call.constant(1)
    arguments = window_arguments(call, slides(call, weight.shape[2:]))
    return _convolution(call, "conv", len(weight), **arguments)


@operator("ConvTranspose")
def conv_transpose(call: Call) -> Flowing:
    weight, sizes = call.constant(1), call.x.shape[1:]
    axes = slides(call, weight.shape[2:])
    extra = list(call.get("output_padding", [0] * len(axes)))
    pairs, mode = [(axis.before, axis.after) for axis in axes], call.get("auto_pad", "NOTSET")
    # With a size to reach, the padding is whatever the stamps cover beyond it, cut in halves.
    same = [size * axis.stride for size, axis in zip(sizes, axes, strict=True)]
    if wanted := call.get("output_shape", same if mode.startswith("SAME") else None):
        for i, (axis, size, goal) in enumerate(zip(axes, sizes, wanted[-len(axes) :], strict=True)):
            surplus = axis.covered(size) + extra[i] - goal
            cut, extra[i] = max(surplus, 0), extra[i] + max(-surplus, 0)
            halves = (cut // 2, cut - cut // 2)
            pairs[i] = halves if mode == "SAME_UPPER" else halves[::-1]
    return _convolution(
        call,
        "conv_transpose",
        weight.shape[1] * call.get("group", 1),
        stride=per_axis([axis.stride for axis in axes]),
        padding=margins(pairs),
        output_padding=per_axis(extra),
    )


def _convolution(call: Call, kind: str, filters: int, **arguments: Any) -> Flowing:
    weights = {"weight": call.constant(1), **({"bias": call.constant(2)} if call.has(2) else {})}
    step = layer_step(
        kind,
        [call.x.settled()],
        weights,
        filters=filters,
        kernel=per_axis(weights["weight"].shape[2:]),
        dilation=per_axis(call.get("dilations", [1])),
        groups=call.get("group", 1),
        bias=call.has(2),
        **arguments,
    )
    return call.named(Flowing.of(step), 1)
