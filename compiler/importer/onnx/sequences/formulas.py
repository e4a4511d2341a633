"""Norms and activations on a sequence. As in `idioms.py`, those that are spelled out in several
nodes are recognized by running the nodes on some numbers."""

from collections.abc import Iterator
from dataclasses import replace
from math import pi, sqrt

import numpy as np
from onnx import TensorProto

from dlfc.compiler.importer.onnx import idioms
from dlfc.compiler.importer.onnx.call import KnownTensor
from dlfc.compiler.importer.onnx.sequences.arithmetic import scaled
from dlfc.compiler.importer.onnx.sequences.rules import SequenceCall, rule
from dlfc.compiler.importer.onnx.sequences.views import FEATURES, View, on_steps
from dlfc.compiler.importer.steps import Role, decimal, layer_step

CURVES = {*idioms.CURVES, "Tanh"}
OF_NORMS = {"ReduceMean", "Sqrt", "Reciprocal"}
PLAIN = {*idioms.ARITHMETIC, "Pow", "Cast"}
ACTIVATIONS = [
    *((kind, {}, function) for kind, function in idioms.ACTIVATIONS.items()),
    (
        "gelu",
        {"approximate": True},
        lambda x: x * (1 + np.tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2,
    ),
]


@rule("LayerNormalization", "RMSNormalization")
def norm(call: SequenceCall) -> View:
    x = call.view()
    on_steps(call.get("axis", -1) in (-1, len(x.axes) - 1))
    eps = float(f"{call.get('epsilon', 1e-5):.6g}")
    y = _normalized(x, centres=call.node.op_type == "LayerNormalization", eps=eps)
    for index, kind, neutral in ((1, "scale", 1), (2, "shift", 0)):
        if weight := call.weight(index, neutral):
            numbers, _ = call.matrices(index, y)
            on_steps(len(numbers) == 1)
            y = scaled(call, y, kind, numbers[0], replace(weight, role=Role.PARAMETER))
    return y


def _normalized(x: View, *, centres: bool, eps: float) -> View:
    """Over the last axis, without weights. Features on other axes are groups, or heads."""
    on_steps(x.holds_only(-1, FEATURES))
    size, source = x.shape()[-1], x.in_order()
    groups = x.cells.size // size
    on_steps(groups == 1 or source.is_sequence)
    if not centres:
        head_size = size if groups > 1 else None
        step = layer_step("rmsnorm", [source], eps=eps, affine=False, head_size=head_size)
    elif groups > 1:
        step = layer_step("groupnorm", [source], groups=groups, eps=eps, affine=False)
    else:
        step = layer_step("layernorm", [source], eps=eps, affine=False)
    return View.of(step, x.axes)


class Formulas:
    """Remembers the nodes that could be part of a formula, so as to look back from any node."""

    def __init__(self) -> None:
        self._producers: dict[str, SequenceCall] = {}
        self._order: dict[str, int] = {}

    def note(self, call: SequenceCall) -> None:
        for name in call.node.output:
            self._order[name] = len(self._order)
        if _can_be_part(call):
            self._producers[call.node.output[0]] = call

    def ending_at(self, last: SequenceCall) -> View | None:
        """The layer that ends at this node, if any. The steps of its earlier nodes go unused.
        The longest is tried first, since a layer norm ends with an RMS norm."""
        for calls in reversed(list(self._runs(last))):
            kinds = {call.node.op_type for call in calls}
            if "ReduceMean" in kinds and kinds.isdisjoint(CURVES) and "Sqrt" in kinds:
                if y := _norm(calls):
                    return y
            elif kinds & CURVES and kinds.isdisjoint(OF_NORMS) and (y := _activation(calls)):
                return y
        return None

    def _runs(self, last: SequenceCall) -> Iterator[list[SequenceCall]]:
        """The runs of nodes that end here and all come from one tensor, the shortest first."""
        calls: list[SequenceCall] = []
        needed: set[str] = set()
        call = last if _can_be_part(last) else None
        while call and len(calls) < idioms.LONGEST_FORMULA:
            calls = [call, *calls]
            needed |= {call.node.input[index] for index in _computed(call)}
            latest = max(needed, key=lambda name: self._order.get(name, -1))
            if len(needed) == 1 and len(calls) > 1:
                yield calls
            needed.remove(latest)
            call = self._producers.get(latest)


def _computed(call: SequenceCall) -> list[int]:
    return [i for i in range(len(call.inputs)) if call.has(i) and not call.is_known(i)]


def _can_be_part(call: SequenceCall) -> bool:
    if call.node.op_type not in CURVES | OF_NORMS | PLAIN or call.node.domain:
        return False
    is_small = all(each.size == 1 for each in _constants([call])) and not call.depends_on_batch
    is_float = call.get("to", TensorProto.FLOAT) == TensorProto.FLOAT
    return is_small and is_float and bool(_computed(call)) and len(call.node.output) == 1


def _constants(calls: list[SequenceCall]) -> list[np.ndarray]:
    operands = (value for call in calls for value in call.inputs)
    return [value.array for value in operands if isinstance(value, KnownTensor)]


def _start(calls: list[SequenceCall]) -> View | None:
    """None for a plain tensor of several axes, which is for `idioms.py`."""
    first, index = calls[0], _computed(calls[0])[0]
    value = first.inputs[index]
    is_view = isinstance(value, View) or len(getattr(value, "axes", "..")) == 1
    x = first.view(index) if is_view else None
    return x if x and all(each.ndim <= len(x.axes) for each in _constants(calls)) else None


def _run(calls: list[SequenceCall], x: np.ndarray) -> np.ndarray:
    return idioms.evaluated_in_turn(calls, calls[0].node.input[_computed(calls[0])[0]], x)


def _activation(calls: list[SequenceCall]) -> View | None:
    if not (x := _start(calls)):
        return None
    found = _run(calls, idioms.PROBES).ravel()
    for kind, arguments, function in ACTIVATIONS:
        if np.allclose(found, function(idioms.PROBES.astype(np.float64)), rtol=1e-6, atol=1e-6):
            return x.then(kind, **arguments)
    return None


def _norm(calls: list[SequenceCall]) -> View | None:
    """Each small number of the formula is tried as ε, which the smallest samples test."""
    if not (x := _start(calls)) or not x.holds_only(-1, FEATURES):
        return None
    means = (call for call in calls if call.node.op_type == "ReduceMean")
    if any(call.numbers(1, "axes") not in ([-1], [len(x.axes) - 1]) for call in means):
        return None
    sizes = np.reshape([1, 1, 4, 1e-3, 1e-6], (-1, *[1] * (len(x.axes) - 1)))
    probes = (np.random.default_rng(0).normal(1, size=x.shape()[-1]) * sizes).astype(np.float32)
    found = _run(calls, probes)
    for eps in (decimal(each.item()) for each in _constants(calls) if 0 < each.item() < 1):
        for centres in (True, False):
            z = probes - centres * probes.mean(-1, np.float64, keepdims=True)
            wanted = z / np.sqrt((z * z).mean(-1, keepdims=True) + eps)
            if found.shape == wanted.shape and np.allclose(found, wanted, rtol=1e-4, atol=1e-5):
                return _normalized(x, centres=centres, eps=eps)
    return None
