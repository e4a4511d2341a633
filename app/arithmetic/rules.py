"""How one cell of each op's result is written out. Nothing here computes a value.

A rule gives the cell's formula, and its slope with respect to each cell that it reads. No formula
depends on the values: a ReLU's slope is `[z > 0]`, so that a worksheet gives nothing away.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from dlfc.compiler import ops
from dlfc.compiler.ir import Node
from dlfc.runtime.backends.plain.interpreter import apply
from dlfc.runtime.backends.plain.sequence_kernels import sees
from dlfc.viz.reports.arithmetic import ZERO, Cell, Formula, joined, written

Index = tuple[int, ...]
Cells = Any  # a NumPy array of Cell, whose indexing NumPy's own types cannot describe
Slopes = Sequence[tuple[Cell, Formula]]  # an empty formula is a slope of 1


@dataclass(frozen=True)
class Working:
    formula: Formula
    slopes: Slopes


MOVES = (ops.Reshape, ops.Transpose, ops.Concat, ops.Slice, ops.SplitHeads, ops.MergeHeads)
UNCHANGED = (ops.Identity, ops.Dropout, ops.Augmentation)


Rule = Callable[[Index], Working]


def rule_for(node: Node, y: Cells, inputs: Sequence[Cells]) -> Rule | None:
    """None for an op whose arithmetic is not written."""
    op, x = node.op, inputs[0]
    match op:
        case _ if isinstance(op, MOVES + UNCHANGED):
            moved = _moved(node, inputs)
            return lambda at: Working((moved[at],), [(moved[at], ())])
        case ops.Add() | ops.Sub() | ops.Mul():
            a, b = np.broadcast_arrays(*inputs)
            return lambda at: _binary(op, a[at], b[at])
        case ops.Activation() if _activation(op, x.flat[0], y.flat[0]):
            return lambda at: _activated(op, x[at], y[at])
        case ops.Dense():
            return lambda at: _products(x[at[:-1]], inputs[1][at[-1]], _bias(inputs, at[-1]))
    return _window_rule(node, inputs) or _softmax_or_attention_rule(node, y, inputs)


def _window_rule(node: Node, inputs: Sequence[Cells]) -> Rule | None:
    op, x = node.op, inputs[0]
    match op:
        case ops.Conv():
            return lambda at: _convolved(op, inputs, at)
        case ops.MaxPool():
            return lambda at: _maximum([x[at[0], *cell] for _, cell in _taps(op.window, x, at)])
        case ops.AvgPool() if not op.window.padded:
            return lambda at: _mean([x[at[0], *cell] for _, cell in _taps(op.window, x, at)])
        case ops.GlobalAvgPool() if node.inputs[0].type.feature_axis == 0:
            return lambda at: _mean(list(x[at[0]].flat))
    return None


def _softmax_or_attention_rule(node: Node, y: Cells, inputs: Sequence[Cells]) -> Rule | None:
    op, x = node.op, inputs[0]
    match op:
        case ops.Softmax():
            return lambda at: _softmax(along(x, at, op.axis), x[at], along(y, at, op.axis), y[at])
        case ops.MatMul():
            a, b = x.mT if op.transpose_a else x, inputs[1] if op.transpose_b else inputs[1].mT
            return lambda at: _products(a[at[0], at[1]], b[at[0], at[2]], [])
        case ops.MaskedSoftmax():
            return lambda at: _attention_weight(op, x, y, at)
    return None


def along(cells: Cells, at: Index, axis: int) -> list[Cell]:
    return list(cells[*at[:axis], :, *at[axis + 1 :]])


def exponentials(cells: Sequence[Cell]) -> Formula:
    return joined(" + ", (written("exp({})", each) for each in cells))


def _moved(node: Node, inputs: Sequence[Cells]) -> Cells:
    """The op's own kernel says where each cell goes, when it is run on the cells' numbers."""
    numbered, start = [], 0
    for source, cells in zip(node.inputs, inputs, strict=True):
        numbers = np.arange(start, start + cells.size, dtype=float).reshape(cells.shape)
        numbered.append(numbers[np.newaxis] if source.batched else numbers)
        start += cells.size
    places = apply(node, *numbered).reshape(node.shape).astype(int)
    return np.asarray(np.concatenate([cells.ravel() for cells in inputs])[places])


def _binary(op: ops.Elementwise, a: Cell, b: Cell) -> Working:
    if isinstance(op, ops.Mul):
        return _products([a], [b], [])
    if isinstance(op, ops.Sub):
        return Working(written("{} − {}", a, b), [(a, ()), (b, written("{}", -1))])
    return Working(written("{} + {}", a, b), [(a, ()), (b, ())])


def _activation(op: ops.Activation, x: Cell, y: Cell) -> tuple[Formula, Formula] | None:
    """The function and its slope."""
    match op:
        case ops.Sigmoid():
            return written("1 / (1 + exp(−{}))", x), written("{} × (1 − {})", y, y)
        case ops.Tanh():
            return written("tanh({})", x), written("(1 − {}²)", y)
        case ops.Relu():
            return written("max({}, 0)", x), written("[{} > 0]", x)
        case ops.LeakyRelu():
            slope = written("([{} > 0] + {} × [{} ≤ 0])", x, op.slope, x)
            return written("max({}, 0) + {} × min({}, 0)", x, op.slope, x), slope
        case ops.Clip():
            inside = written("[{} < {} < {}]", op.low, x, op.high)
            return written("min(max({}, {}), {})", x, op.low, op.high), inside
        case ops.Softplus():
            return written("log(1 + exp({}))", x), written("1 / (1 + exp(−{}))", x)
        case ops.Exp():
            return written("exp({})", x), (y,)
        case ops.Silu():
            slope = written("({} + (1 − {}) / (1 + exp(−{})))", y, y, x)
            return written("{} / (1 + exp(−{}))", x, x), slope
    return None


def _activated(op: ops.Activation, x: Cell, y: Cell) -> Working:
    formulas = _activation(op, x, y)
    assert formulas
    return Working(formulas[0], [(x, formulas[1])])


def _bias(inputs: Sequence[Cells], unit: int) -> list[Cell]:
    return [bias[unit] for bias in inputs[2:]]


def _products(xs: Sequence[Cell], ws: Sequence[Cell], biases: Sequence[Cell]) -> Working:
    """Σ x·w + b. The slope of a product with respect to one factor is the other factor."""
    pairs = list(zip(xs, ws, strict=True))
    terms = [written("{} × {}", x, w) for x, w in pairs]
    slopes: list[tuple[Cell, Formula]] = [(bias, ()) for bias in biases]
    for x, w in pairs:
        slopes += [(x, (w,)), (w, (x,))]
    return Working(joined(" + ", [*terms, *biases]), slopes)


def _taps(window: ops.Window, x: Cells, at: Index) -> Iterator[tuple[Index, Index]]:
    """Each place in the window that is not padding, with the cell of the input under it."""
    per_axis = [
        [(cells.index(cell), cell) for cell in range(size) if cell in cells]
        for axis, place, size in zip(window.axes, at[1:], x.shape[1:], strict=True)
        for cells in [axis.cells(place)]
    ]
    for pairs in product(*per_axis):
        yield tuple(tap for tap, _ in pairs), tuple(cell for _, cell in pairs)


def _convolved(op: ops.Conv, inputs: Sequence[Cells], at: Index) -> Working:
    x, weight = inputs[:2]
    filters, channels = weight.shape[:2]
    first = at[0] // (filters // op.groups) * channels  # of this filter's group
    places = list(product(range(channels), _taps(op.window, x, at)))
    xs = [x[first + channel, *cell] for channel, (_, cell) in places]
    ws = [weight[at[0], channel, *tap] for channel, (tap, _) in places]
    return _products(xs, ws, _bias(inputs, at[0]))


def _maximum(cells: Sequence[Cell]) -> Working:
    """The whole gradient goes to the largest cell, and to the first of equal ones."""
    window = joined(", ", cells)
    slopes = [(x, written("[argmax({}) is {}]", window, k)) for k, x in enumerate(cells, start=1)]
    return Working(written("max({})", window), slopes)


def _mean(cells: Sequence[Cell]) -> Working:
    slopes = [(x, written("1 / {}", len(cells))) for x in cells]
    return Working(written("({}) / {}", joined(" + ", cells), len(cells)), slopes)


def _softmax(xs: list[Cell], x: Cell, ys: list[Cell], y: Cell, scale: float = 1) -> Working:
    """∂yᵢ/∂xⱼ is yᵢ(1 − yᵢ) for j = i, and −yᵢyⱼ otherwise."""
    factor = () if scale == 1 else written(" × {}", scale)
    total = joined(" + ", (written("exp({}{})", each, factor) for each in xs))
    slopes = [
        (xj, written("{} × (1 − {}){}" if yj is y else "(−{} × {}){}", y, yj, factor))
        for xj, yj in zip(xs, ys, strict=True)
    ]
    return Working(written("exp({}{}) / ({})", x, factor, total), slopes)


def _attention_weight(op: ops.MaskedSoftmax, x: Cells, y: Cells, at: Index) -> Working:
    """A traced sample has no padding, so only causality hides a key."""
    head, query, key = at
    keys = np.arange(x.shape[2])
    seen = keys[sees(op, query - keys)] if op.causal else keys
    if key not in seen:
        return Working(ZERO, [])
    return _softmax(list(x[head, query, seen]), x[at], list(y[head, query, seen]), y[at], op.scale)


def recurrent_sum(op: ops.Recurrent, inputs: Sequence[Cells], h: Cells, at: Index) -> Working:
    """zₜ = W·xₜ + U·hₜ₋₁ + b + c, from h = 0. The plain cell's next state is tanh(zₜ)."""
    (step, unit), (x, w, u, b, c) = at, inputs[:5]
    xs, ws = list(x[step]), list(w[unit])
    if 0 <= (before := step + (1 if op.reverse else -1)) < len(x):
        xs, ws = [*xs, *h[before]], [*ws, *u[unit]]
    return _products(xs, ws, [b[unit], c[unit]])
