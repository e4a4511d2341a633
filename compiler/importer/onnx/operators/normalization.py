"""Normalizations."""

from math import prod

import numpy as np

from dlfc.compiler.importer.onnx.call import OnnxCall, operator
from dlfc.compiler.importer.steps import TensorView, expect, reshaped


def _setting(call: OnnxCall, name: str, default: float) -> float:
    """Round to six digits, because Caffe's files have 1.0000001e-05 for 1e-05."""
    return float(f"{call.get(name, default):.6g}")


@operator("BatchNormalization")
def batch_norm(call: OnnxCall) -> TensorView:
    is_training = call.get("training_mode") or any(call.node.output[1:])
    expect(not is_training, "it is in training mode, and so works across the batch axis")
    roles = ("weight", "bias", "running_mean", "running_var")
    old_share = call.get("momentum", 0.9)  # our momentum is the new batch's share
    y = call.x.leading(0).then(
        "batchnorm",
        weights={role: call.constant(index) for index, role in enumerate(roles, start=1)},
        eps=_setting(call, "epsilon", 1e-5) or 1e-37,  # ours must be positive
        momentum=min(max(round(1 - old_share, 6), 0), 1),
    )
    return call.named(y, 1)


@operator("InstanceNormalization", "GroupNormalization")
def group_norm(call: OnnxCall) -> TensorView:
    x = call.x.leading(0)
    channels = x.shape[0]
    # At opset 18, a group norm has one scale and shift for each group.
    vectors = {"weight": call.constant(1), "bias": call.constant(2)}
    weights = {role: np.repeat(vector, channels // len(vector)) for role, vector in vectors.items()}
    groups, eps = call.get("num_groups", channels), _setting(call, "epsilon", 1e-5)
    return call.named(x.then("groupnorm", weights=weights, groups=groups, eps=eps), 1)


@operator("LayerNormalization")
def layer_norm(call: OnnxCall) -> TensorView:
    x, first = call.x, call.axis(call.get("axis", -1))
    vectors = (call.constant(1), call.constant(2) if call.has(2) else np.float32(0))
    gamma, beta = (np.broadcast_to(each, x.shape[first:]).ravel() for each in vectors)
    layer, result = layer_norm_from(x, first, _setting(call, "epsilon", 1e-5), gamma, beta)
    call.named(layer, 1)
    return result


def layer_norm_from(
    x: TensorView, first: int, eps: float, gamma: np.ndarray, beta: np.ndarray
) -> tuple[TensorView, TensorView]:
    """Normalize over all the axes from `first` on. Our layer takes only a vector or a matrix, so x
    is reshaped. Returns the layer, and its result in the shape of x."""
    rows, features = prod(x.shape[:first]), prod(x.shape[first:])
    matrix = TensorView.of(
        reshaped(x.materialized(), (rows, features) if rows > 1 else (features,))
    )
    layer = matrix.then("layernorm", weights={"weight": gamma, "bias": beta}, eps=eps)
    return layer, TensorView.of(reshaped(layer.step, x.shape))


@operator("LRN")
def local_response_norm(call: OnnxCall) -> TensorView:
    alpha, beta = _setting(call, "alpha", 1e-4), call.get("beta", 0.75)
    x = call.x.leading(0, whole=True)
    return x.then("lrn", size=call.get("size"), alpha=alpha, beta=beta, k=call.get("bias", 1.0))
