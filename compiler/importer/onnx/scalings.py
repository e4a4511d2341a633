"""Finding a home for arithmetic with a constant: a bias, a norm's scale, or a layer of its own.

Translation leaves each such node as an AFFINE step, with these arguments:

    parts      (operator, numbers) in order: one pair, or two once they are joined
    axis       the axis along which the numbers vary, or None for one number
    is_scalar  whether the file gave that one number no axes, which marks it as no weight
"""

from collections import Counter

import numpy as np

from dlfc.compiler.importer.onnx.steps import AFFINE, Flow, Step, decimal
from dlfc.compiler.importer.onnx.values import Flowing
from dlfc.compiler.layers.arguments import FLOAT32_SMALLEST

LINEAR = ("conv", "conv_transpose", "dense")
NORMS = ("batchnorm", "groupnorm", "layernorm")
FEW = 4  # numbers that are written out wherever they stand
MANY = 4096  # and near the input, where they are a part of preparing the data
EPS = 1e-5


def _scale_and_shift(step: Step) -> tuple[np.ndarray, np.ndarray]:
    """The parts, multiplied out to x·scale + shift."""
    scale, shift = np.ones(1, np.float32), np.zeros(1, np.float32)
    for operator, constant in _parts(step):
        match operator:
            case "Add" | "Sub":
                shift = shift + (constant if operator == "Add" else -constant)
            case "Mul":
                scale, shift = scale * constant, shift * constant
            case "Div":
                scale, shift = scale / constant, shift / constant
    return scale, shift


def _parts(step: Step) -> list[tuple[str, np.ndarray]]:
    return list(step.arguments["parts"])


def _operators(step: Step) -> list[str]:
    return [operator for operator, _ in _parts(step)]


def _owner(step: Step, uses: Counter[Step], kinds: tuple[str, ...]) -> Step | None:
    """The layer just before, if it has a weight for each of the constant's numbers."""
    layer = step.sources[0]
    if layer.kind not in kinds or uses[layer] > 1 or step.arguments["is_scalar"]:
        return None
    axis = len(layer.shape) - 1 if layer.kind in ("dense", "layernorm") else 0
    varying = step.arguments["axis"]
    fits = layer.shape[axis] == 1 if varying is None else varying == axis
    return layer if fits else None


def fold_into_weights(step: Step, uses: Counter[Step]) -> Step | None:
    """MatMul and Add are `dense`. A norm takes in the scale and shift that follow it."""
    if step.kind != AFFINE:
        return None
    linear = _owner(step, uses, LINEAR) if _operators(step) == ["Add"] else None
    layer = linear if linear and not linear.arguments["bias"] else _owner(step, uses, NORMS)
    return layer and _folded(layer, *_scale_and_shift(step))


def _folded(layer: Step, scale: np.ndarray, shift: np.ndarray) -> Step:
    """(W·x + b)·scale + shift = (scale·W)·x + (scale·b + shift)"""
    weight = layer.weights["weight"]
    if (scale != 1).any():
        layer.weights["weight"] = weight * scale.reshape(-1, *[1] * (weight.ndim - 1))
    if "bias" in layer.weights:
        layer.weights["bias"] = layer.weights["bias"] * scale + shift
    elif (scale == 1).all():
        layer.weights["bias"], layer.arguments["bias"] = shift, True
    return layer


def join_pairs(step: Step, uses: Counter[Step]) -> None:
    """x·a + b is one `rescale`, and (x − a)/b one `normalize`."""
    if step.kind != AFFINE or step.sources[0].kind != AFFINE or uses[step.sources[0]] > 1:
        return
    first = step.sources[0]
    axes = {first.arguments["axis"], step.arguments["axis"]} - {None}
    if _operators(first) + _operators(step) in (["Mul", "Add"], ["Sub", "Div"]) and len(axes) <= 1:
        step.arguments |= {"parts": _parts(first) + _parts(step), "axis": next(iter(axes), None)}
        step.sources = first.sources[:]


class Leftovers:
    """What is left becomes numbers in the source if they are few, and weights if they are many."""

    def __init__(self, flow: Flow) -> None:
        self._is_ours = flow.is_ours
        self._learned: set[Step] = set()  # the steps that come after some layer with weights

    def rule(self, step: Step, uses: Counter[Step]) -> Step | None:
        after_weights = not self._learned.isdisjoint(step.sources)
        result = self._placed(step, uses, after_weights) if step.kind == AFFINE else step
        if after_weights or result.weights:
            self._learned.add(result)
        return result

    def _placed(self, step: Step, uses: Counter[Step], after_weights: bool) -> Step:
        scale, shift = _scale_and_shift(step)
        count = max(len(scale), len(shift))
        most = FEW if after_weights and not self._is_ours else MANY
        written = count <= most and all(_is_writable(*part) for part in _parts(step))
        layer = _owner(step, uses, ("conv", "dense"))
        if not written and layer and len(_parts(step)) == 1:
            return _folded(layer, scale, shift)
        x = Flowing.of(step.sources[0]).leading(step.arguments["axis"] or 0)
        return (_as_numbers(x, step) if written else _as_batchnorm(x, scale, shift)).settled()


def _is_writable(operator: str, constant: np.ndarray) -> bool:
    """A factor must be far enough from 0 and from ∞ that float32 holds its reciprocal too."""
    sizes = np.abs(constant, dtype=np.float64)
    safe = (sizes > 10 * FLOAT32_SMALLEST) & (sizes < 0.1 / FLOAT32_SMALLEST)
    return operator in ("Add", "Sub") or bool(safe.all())


def _as_numbers(x: Flowing, step: Step) -> Flowing:
    numbers = {operator: _numbers(constant) for operator, constant in _parts(step)}
    match numbers:
        case {"Div": float(divisor)} if len(numbers) == 1:
            return x.then("rescale", factor=1 / divisor)
        case {"Sub": _} | {"Div": _}:
            return x.then("normalize", mean=numbers.get("Sub", 0), std=numbers.get("Div", 1))
    return x.then("rescale", factor=numbers.get("Mul", 1), offset=numbers.get("Add", 0))


def _numbers(constant: np.ndarray) -> float | tuple[float, ...]:
    values = tuple(map(decimal, constant))
    return values[0] if len(set(values)) == 1 else values


def _as_batchnorm(x: Flowing, scale: np.ndarray, shift: np.ndarray) -> Flowing:
    """Which is what it was, before its exporter multiplied the statistics out."""
    vectors = {"weight": scale, "bias": shift, "running_mean": 0, "running_var": 1 - EPS}
    weights = {
        role: np.broadcast_to(np.asarray(vector, np.float32), x.step.shape[:1])
        for role, vector in vectors.items()
    }
    return x.then("batchnorm", weights=weights, eps=EPS)
