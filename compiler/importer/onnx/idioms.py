"""Idiom recognition: finding the layers that exporters spell out as several nodes.

Every exporter orders a GELU's five operations, or a layer norm's nine, in its own way. So instead
of matching patterns, run the nodes on some numbers and see which layer gives the same. The few
idioms that only one exporter writes are matched node by node.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import erf, prod, sqrt
from typing import Any

import numpy as np
from onnx import helper

from dlfc.compiler import ops
from dlfc.compiler.export.onnx.mappings import mean_corrections
from dlfc.compiler.importer.onnx.call import KnownTensor, OnnxCall, Value, evaluated
from dlfc.compiler.importer.onnx.operators.activations import prelu_from
from dlfc.compiler.importer.onnx.operators.normalization import normalized
from dlfc.compiler.importer.onnx.operators.resizing import upsampled
from dlfc.compiler.importer.onnx.operators.shape import new_shape
from dlfc.compiler.importer.onnx.operators.windows import conv_transpose, pool, window_axes
from dlfc.compiler.importer.steps import TensorView, decimal, layer_step
from dlfc.compiler.layers.arguments import Word

ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Neg")
CURVES = ("Clip", "Erf", "HardSigmoid", "Max", "Min", "Relu", "Sigmoid")
MEANS = ("GlobalAveragePool", "ReduceMean")
OF_NORMS = ("Pow", "Reciprocal", "Sqrt", *MEANS)
RESPONSE_NORM = ("Mul", "Reshape", "AveragePool", "Reshape", "Mul", "Add", "Pow", "Div")
LONGEST_FORMULA = 16  # nodes
LARGEST_PROBE = 2**22  # elements in a sample

_NEAR = np.linspace(0, 8, 129)
_FAR = np.geomspace(8, 1e30, 60)
PROBES = np.concatenate([-_FAR, -_NEAR, _NEAR, _FAR]).astype(np.float32)
ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "gelu": lambda x: x * (1 + np.vectorize(erf)(x / sqrt(2))) / 2,
    "silu": lambda x: x * (1 + np.tanh(x / 2)) / 2,
    "hardswish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "hardsigmoid": lambda x: np.clip(x / 6 + 0.5, 0, 1),
    "relu6": lambda x: np.clip(x, 0, 6),
}


@dataclass(frozen=True)
class Formula:
    """Some nodes whose result depends on one tensor alone, which the file calls `start`."""

    start: str
    x: TensorView
    calls: tuple[OnnxCall, ...]

    @property
    def constants(self) -> list[np.ndarray]:
        operands = (value for call in self.calls for value in call.inputs)
        return [value.array for value in operands if isinstance(value, KnownTensor)]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return evaluated_in_turn(self.calls, self.start, x)


def evaluated_in_turn(calls: Sequence[OnnxCall], start: str, x: np.ndarray) -> np.ndarray:
    """The last node's result, if the tensor named `start` is x."""
    values = {start: x}
    for call in calls:
        operands = [
            value.array if isinstance(value, KnownTensor) else values.get(name)
            for name, value in zip(call.node.input, call.inputs, strict=True)
        ]
        values[call.node.output[0]] = x = evaluated(call.node, call.opset, operands)[0]
    return x


class Idioms:
    """Remembers which node made each tensor and when, so as to look back from any node."""

    def __init__(self, values: Mapping[str, Value]) -> None:
        self._values = values
        self._producers: dict[str, OnnxCall] = {}
        self._order: dict[str, int] = {}

    def note(self, call: OnnxCall) -> None:
        for name in call.node.output:
            self._producers[name], self._order[name] = call, len(self._order)

    def ending_at(self, call: OnnxCall) -> TensorView | None:
        """The layer that ends at this node, if any. The steps of its earlier nodes go unused."""
        if layer := _spelled_out(list(self._formulas(call))):
            return layer
        if chain := self._chain(call, 0, ("ConvTranspose", "Slice")):
            return _sliced_transpose(*chain)
        if chain := self._chain(call, 0, ("Pad", "AveragePool", "Mul")):
            return _corrected_mean(*chain)
        if chain := self._chain(call, 0, ("Conv", "Mul")):
            return _corrected_dilated_mean(*chain)
        if chain := self._chain(call, 1, RESPONSE_NORM):
            return _response_norm(*chain)
        return self._repetition(call) if call.node.op_type == "Reshape" else None

    def _chain(self, last: OnnxCall, operand: int, kinds: Sequence[str]) -> list[OnnxCall]:
        """The nodes that end with `last`, if they are of these kinds. The chain enters `last` at
        this operand, and every other node at its first."""
        calls: list[OnnxCall] = []
        call: OnnxCall | None = last
        for kind in reversed(kinds):
            if not call or call.node.op_type != kind or call.node.domain or call.depends_on_batch:
                return []
            calls.insert(0, call)
            call = self._producers.get(call.node.input[operand if call is last else 0])
        return calls

    def _repetition(self, reshape: OnnxCall) -> TensorView | None:
        """Keras's upsampling: tile a new axis of size 1, and merge it into the axis before."""
        tile = self._producers.get(reshape.node.input[0])
        order = None
        if tile and tile.node.op_type == "Transpose":
            order, tile = tile.get("perm"), self._producers.get(tile.node.input[0])
        if not tile or tile.node.op_type != "Tile":
            return None
        order = order or range(len(tile.x.axes) + 1)
        x = tile.x.transposed([axis - 1 for axis in order[1:]])
        batch, *counts = tile.constant(1)[order].tolist()
        tiled = [axis for axis, count in enumerate(counts) if count != 1]
        if batch != 1 or len(tiled) != 1 or not tiled[0] or x.shape[tiled[0]] != 1:
            return None
        without = x.transposed([axis for axis in range(len(x.axes)) if axis not in tiled])
        y = upsampled(without, {tiled[0] - 1: counts[tiled[0]]}, Word.NEAREST)
        return y if (reshape.batch, *y.shape) == new_shape(reshape) else None

    def _formulas(self, last: OnnxCall) -> Iterator[Formula]:
        """The runs of nodes that end here and all come from one tensor, the shortest first."""
        calls: list[OnnxCall] = []
        needed: set[str] = set()
        call: OnnxCall | None = last
        while call and _can_be_part(call) and len(calls) < LONGEST_FORMULA:
            calls.insert(0, call)
            pairs = zip(call.node.input, call.inputs, strict=True)
            needed |= {name for name, value in pairs if isinstance(value, TensorView)}
            latest = max(needed, key=lambda name: self._order.get(name, -1))
            x = self._values[latest]
            if len(needed) == 1 and len(calls) > 1 and isinstance(x, TensorView):
                yield Formula(latest, x, tuple(calls))
            needed.remove(latest)
            call = self._producers.get(latest)


def _spelled_out(formulas: Sequence[Formula]) -> TensorView | None:
    """The norm or the activation that one of these computes."""
    norms: list[Formula] = []
    for formula in formulas:
        kinds = {each.node.op_type for each in formula.calls}
        if "Sqrt" in kinds and not kinds.isdisjoint(MEANS) and _clips_only_statistics(formula):
            norms.append(formula)
            if norm := _norm(formula, "layernorm"):
                return norm
        is_curve = kinds <= {*ARITHMETIC, *CURVES} and not kinds.isdisjoint(CURVES)
        if is_curve and (activation := _activation(formula) or _prelu(formula)):
            return activation
    # These come last, since a layer norm ends with an RMS norm.
    return next(filter(None, (_norm(formula, "rmsnorm") for formula in norms)), None)


def _with_pads(call: OnnxCall, pads: list[int]) -> OnnxCall:
    old, settings = call.node, call.attributes | {"pads": pads}
    node = helper.make_node(old.op_type, old.input, old.output, old.name)
    node.attribute.extend(helper.make_attribute(*each) for each in settings.items())
    return replace(call, node=node)


def _sliced_transpose(conv: OnnxCall, cut: OnnxCall) -> TensorView | None:
    """Our export writes the asymmetric part of the padding as a Slice. Its constants are named
    after the layer, which tells it from a `crop` that the network had as a layer of its own."""
    if cut.node.input[1:] != [f"{conv.node.name}.{role}" for role in ("starts", "ends", "axes")]:
        return None
    starts, ends, axes = (cut.constant(index) for index in (1, 2, 3))
    if axes.tolist() != list(range(2, len(cut.x.shape) + 1)):
        return None
    sizes = np.array(cut.x.shape[1:])
    if ends.shape != sizes.shape:
        return None
    ends = np.minimum(ends, sizes) + np.where(ends < 0, sizes, 0)  # −1 counts from the back
    more = np.concatenate([starts, sizes - ends])
    explicit = "pads" in conv.attributes and not {"auto_pad", "output_shape"} & {*conv.attributes}
    if not explicit or more.min() < 0 or (ends <= starts).any():
        return None
    return conv_transpose(_with_pads(conv, (conv.get("pads") + more).tolist()))


def _corrected_mean(pad: OnnxCall, mean: OnnxCall, scaled: OnnxCall) -> TensorView | None:
    """Our export writes asymmetric padding that does not count as zeros, a mean and a factor."""
    factors, kernel = scaled.inputs[1], mean.get("kernel_shape")
    if not isinstance(factors, KnownTensor) or mean.x.step.kind != "pad" or pad.has(3):
        return None
    if pad.get("mode", "constant") != "constant" or min(pad.numbers(1, "pads")) < 0:
        return None
    amounts, rank = pad.numbers(1, "pads"), len(kernel) + 2
    pads = amounts[2:rank] + amounts[rank + 2 :]
    plain = set(mean.attributes) <= {"kernel_shape", "strides", "pads"}
    if not plain or any(mean.get("pads", [])) or sum(pads) != sum(amounts):
        return None
    padded = replace(_with_pads(mean, pads), inputs=[pad.x])
    window = ops.Window(tuple(window_axes(padded, kernel)))
    if not window.padded or not window.always_meets_input:
        return None
    wanted = mean_corrections(ops.AvgPool(window, ((0, 0),) * len(kernel)), pad.x.shape[1:])
    return pool(padded) if np.array_equal(factors.array, wanted) else None


def _corrected_dilated_mean(conv: OnnxCall, scaled: OnnxCall) -> TensorView | None:
    """Our export writes a dilated mean whose padding does not count as a Conv and a factor."""
    mean, factors = scaled.inputs
    if not isinstance(mean, TensorView) or not isinstance(factors, KnownTensor):
        return None
    if mean.step.kind != "avgpool":
        return None
    window = ops.Window(tuple(window_axes(conv, conv.constant(1).shape[2:])))
    wanted = mean_corrections(ops.AvgPool(window, ((0, 0),) * len(window.axes)), conv.x.shape[1:])
    if not np.array_equal(factors.array, wanted):
        return None
    arguments: dict[str, Any] = mean.step.arguments | {"count_padding": False}
    return TensorView.of(layer_step("avgpool", mean.step.sources, **arguments))


def _response_norm(*calls: OnnxCall) -> TensorView | None:
    """Our export writes an `lrn` that cuDNN would refuse as x / (k + α·mean(x²))^β."""
    square, _, mean, _, scale, shift, power, division = calls
    if {*square.node.input} != {division.node.input[0]}:
        return None
    x, size = division.x, mean.get("kernel_shape")[0]
    if len(x.shape) != 3 or size % 2 == 0:
        return None
    over_channels = {
        "kernel_shape": [size, 1],
        "strides": [1, 1],
        "pads": [size // 2, 0, size // 2, 0],
        "count_include_pad": 1,
    }
    shapes = ((1, x.shape[0], prod(x.shape[1:])), x.shape)
    if mean.attributes != over_channels or (mean.x.shape, scale.x.shape) != shapes:
        return None
    alpha, k, beta = (_positive_number(call.inputs[1]) for call in (scale, shift, power))
    if not (alpha and k and beta):
        return None
    return x.leading(0, whole=True).then("lrn", size=size, alpha=alpha, beta=beta, k=k)


def _positive_number(value: Value | None) -> float | None:
    if isinstance(value, KnownTensor) and value.array.ndim == 0 and value.array > 0:
        return decimal(value.array)
    return None


def _can_be_part(call: OnnxCall) -> bool:
    is_known = call.node.op_type in (*ARITHMETIC, *CURVES, *OF_NORMS) and not call.node.domain
    return is_known and not call.depends_on_batch


def _activation(formula: Formula) -> TensorView | None:
    """The probes lie close together where these curves bend, and reach far out for any clip."""
    if any(each.size > 1 or each.ndim > len(formula.x.axes) + 1 for each in formula.constants):
        return None
    found = formula(PROBES).ravel()
    for kind, function in ACTIVATIONS.items():
        if np.allclose(found, function(PROBES.astype(np.float64)), rtol=1e-6, atol=1e-6):
            return formula.x.then(kind)
    return None


def _prelu(formula: Formula) -> TensorView | None:
    """Keras writes relu(x) − slope·relu(−x)."""
    kinds = [call.node.op_type for call in formula.calls]
    if kinds.count("Relu") != 2 or not {"Relu", *ARITHMETIC}.issuperset(kinds):
        return None
    slopes = [each for each in formula.constants if each.size > 1]
    if len(slopes) != 1 or prod(formula.x.shape) > LARGEST_PROBE:
        return None
    levels = np.reshape([-1, -1e6, -1e-3, 0, 1e-3, 1, 1e6], (-1, *[1] * len(formula.x.shape)))
    x = np.broadcast_to(levels, (len(levels), *formula.x.shape)).astype(np.float32)
    found = formula(x)
    for slope in (slopes[0], -slopes[0]):
        if found.shape == x.shape and np.allclose(found, np.where(x > 0, x, slope * x), rtol=1e-6):
            return prelu_from(formula.x, slope) if slope.size in slope.shape else None
    return None


def _clips_only_statistics(formula: Formula) -> bool:
    """A norm may keep its variance from falling below zero. Any other curve, such as a clip to ±5,
    could change just the rare large values, which random probes do not reach."""
    return all(
        call.node.op_type in ("Max", "Relu") and prod(value.shape) < prod(formula.x.shape)
        for call in formula.calls
        if call.node.op_type in CURVES
        for value in call.computed_inputs
    )


def _norm(formula: Formula, kind: str) -> TensorView | None:
    """See whether y = γ·z + β, where z = (x − mean)/√(variance + ε) over the axes of its means.
    An RMS norm is the same with 0 in place of the mean.

    Each small number of the formula is tried as ε, which the smallest sample puts to the test. Each
    of its larger constants is tried as γ and as β, and the norm may also lack them.
    """
    shape, axes = formula.x.shape, _averaged_axes(formula)
    operands = (value for call in formula.calls for value in call.inputs)
    floats = [x for x in operands if isinstance(x, KnownTensor) and x.array.dtype.kind == "f"]
    vectors = [each for each in floats if each.array.size > 1]
    if 0 in axes or len(vectors) > 2 or prod(shape) > LARGEST_PROBE:
        return None
    sizes = np.reshape([0, 1, 1, 4, 1e-3], (-1, *[1] * len(shape)))
    x = (np.random.default_rng(0).normal(size=(len(sizes), *shape)) * sizes).astype(np.float32)
    y = formula(x)
    if y.shape != x.shape:
        return None
    centred = x - (x.mean(axes, np.float64, keepdims=True) if kind == "layernorm" else np.zeros(1))
    numbers = [each.array.item() for each in floats if each.array.size == 1]
    for eps in (decimal(number) for number in numbers if 0 < number < 1):
        z = centred / np.sqrt(np.square(centred).mean(axes, keepdims=True) + eps)
        for gamma, beta in product([*vectors, None], repeat=2):
            if (gamma is not None) + (beta is not None) != len(vectors):
                continue
            wanted = z * (gamma.array if gamma else 1) + (beta.array if beta else 0)
            if np.abs(wanted - y).max() <= 1e-5 * np.abs(y).max():
                return normalized(formula.x, [axis - 1 for axis in axes], eps, gamma, beta, kind)
    return None


def _averaged_axes(formula: Formula) -> tuple[int, ...]:
    """The axes of all its means, counted with the batch. One mean may be taken in several parts."""
    rank, axes = len(formula.x.shape) + 1, set()
    for call in formula.calls:
        if call.node.op_type == "GlobalAveragePool":
            axes |= set(range(2, rank))
        elif call.node.op_type == "ReduceMean":
            axes |= {axis % rank for axis in call.numbers(1, "axes") or [0]}
    return tuple(sorted(axes))
