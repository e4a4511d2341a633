"""Layers that exporters spell out as several nodes."""

from collections.abc import Callable, Iterator, Mapping
from math import erf, sqrt

import numpy as np

from dlfc.compiler.onnx.importing.call import Call, Value
from dlfc.compiler.onnx.importing.evaluation import evaluated
from dlfc.compiler.onnx.importing.operators.normalization import layer_norm_from
from dlfc.compiler.onnx.importing.steps import UnsupportedError, decimal
from dlfc.compiler.onnx.importing.values import Flowing, Known

ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Neg")
POINTWISE = (*ARITHMETIC, "Clip", "Erf", "HardSigmoid", "Max", "Min", "Relu", "Sigmoid")
LONGEST_FORMULA = 8  # nodes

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


class Idioms:
    def __init__(self, values: Mapping[str, Value]) -> None:
        self._values = values
        self._makers: dict[str, Call] = {}
        self._times: dict[str, int] = {}

    def note(self, call: Call) -> None:
        for name in call.node.output:
            self._makers[name], self._times[name] = call, len(self._times)

    def ending_at(self, call: Call) -> Flowing | None:
        """Its earlier nodes have their own steps by now, which nothing will use."""
        return self._activation(call) or self._layer_norm(call)

    def _activation(self, last: Call) -> Flowing | None:
        """Every exporter orders a GELU's five operations its own way. So instead of matching a
        pattern, run the formula on some numbers and see which activation gives the same."""
        for start, formula in self._formulas(last):
            values = {start: PROBES}
            for call in reversed(formula):
                operands = [
                    value.array if isinstance(value, Known) else values.get(name)
                    for name, value in zip(call.node.input, call.inputs, strict=True)
                ]
                values[call.node.output[0]] = evaluated(call.node, call.opset, operands)[0].ravel()
            x = self._values[start]
            for kind, function in ACTIVATIONS.items():
                expected = function(PROBES.astype(np.float64))
                same = np.allclose(values[last.node.output[0]], expected, rtol=1e-6, atol=1e-6)
                if same and isinstance(x, Flowing):
                    return x.then(kind)
        return None

    def _formulas(self, last: Call) -> Iterator[tuple[str, list[Call]]]:
        """The runs of pointwise nodes that end here and all come from one tensor, with its name."""
        formula: list[Call] = []
        needed: set[str] = set()
        call: Call | None = last
        while call and _is_pointwise(call) and len(formula) < LONGEST_FORMULA:
            formula.append(call)
            pairs = zip(call.node.input, call.inputs, strict=True)
            needed |= {name for name, value in pairs if isinstance(value, Flowing)}
            latest = max(needed, key=lambda name: self._times.get(name, -1))
            bends = any(each.node.op_type not in ARITHMETIC for each in formula)
            if len(needed) == 1 and len(formula) > 1 and bends:
                yield latest, formula
            needed.remove(latest)
            call = self._makers.get(latest)

    def _layer_norm(self, divide: Call) -> Flowing | None:
        """(x − mean(x)) / sqrt(mean((x − mean(x))²) + ε), as PyTorch writes it before opset 17."""
        try:
            centred, root = self._operands(divide, "Div")
            _, mean = self._operands(centred, "Sub")
            widened = self._operands(root, "Sqrt")[0]
            variance = self._operands(widened, "Add")[0]
            squares = self._operands(variance, "ReduceMean")[0]
            self._operands(mean, "ReduceMean")
            self._operands(squares, "Pow")
            assert centred and mean and widened and variance and squares
            axes = [sorted(map(c.axis, c.numbers(1, "axes", [0]))) for c in (mean, variance)]
            matches = (
                mean.node.input[0] == centred.node.input[0]
                and squares.node.input[0] == divide.node.input[0]
                and squares.constant(1).tolist() == 2
                and mean.get("keepdims", 1) == variance.get("keepdims", 1) == 1
                and axes[0] == axes[1] == list(range(axes[0][0], len(centred.x.axes)))
                and widened.constant(1).size == 1
            )
            eps = decimal(widened.constant(1).flat[0])
            return layer_norm_from(centred.x, axes[0][0], eps) if matches else None
        except UnsupportedError:
            return None

    def _operands(self, call: Call | None, op_type: str) -> list[Call | None]:
        if call is None or call.node.op_type != op_type:
            raise UnsupportedError
        return [self._makers.get(name) for name in call.node.input]


def _is_pointwise(call: Call) -> bool:
    constants = (value for value in call.inputs if isinstance(value, Known))
    flowing = [value for value in call.inputs if isinstance(value, Flowing)]
    return (
        call.node.op_type in POINTWISE
        and not call.node.domain
        and bool(flowing)
        and all(
            c.array.size == 1
            and c.array.ndim <= len(flowing[0].axes) + 1
            and c.at_other_batch is None
            for c in constants
        )
    )
