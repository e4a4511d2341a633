"""Elementwise ops and activations. Each takes (tape, op, out, x, …), and `out` may be `x`.

Every call names the array that it writes, as its last argument, so that a run allocates nothing.
"""

from math import inf

import numpy as np

from dlfc.compiler import ops
from dlfc.compiler.ir.op import OpTable
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.plain import kernels as plain
from dlfc.runtime.backends.scheduled.tape import Tape

ELEMENTWISE: OpTable[None] = OpTable("scheduled kernel")
elementwise = ELEMENTWISE.register

UFUNCS = dict(plain.UFUNCS)
UFUNCS.update({ops.Equal: np.equal, ops.Identity: np.positive, ops.Dropout: np.positive})

# Φ(x) ≈ σ(x·p(x²)). These coefficients of p, the lowest first, were fitted to make the largest
# error of Φ(x) and of x·Φ(x) least: it is 7e-8. SciPy's erf would take one element at a time.
NORMAL_LOGIT = (
    *(1.59576899, 7.26678227e-2, -6.59095418e-5, -1.10555877e-4),
    *(7.9462257e-6, -2.67293693e-7, 3.61872536e-9),
)
LOGITS: dict[type[ops.Elementwise], tuple[float, ...]] = {
    **dict.fromkeys((ops.Sigmoid, ops.Silu), (1.0,)),
    **dict.fromkeys((ops.NormalCdf, ops.Gelu), NORMAL_LOGIT),
    ops.TanhGelu: (2 * ops.TanhGelu.LINEAR, 2 * ops.TanhGelu.CUBIC),  # ½(1 + tanh u) = σ(2u)
}


@elementwise(*UFUNCS)
def one_ufunc(tape: Tape, op: ops.Elementwise, out: Array, *inputs: Array) -> None:
    tape.add(UFUNCS[type(op)], *inputs, out)


@elementwise(ops.Relu)
def relu(tape: Tape, op: ops.Elementwise, out: Array, x: Array) -> None:
    tape.add(np.maximum, x, tape.broadcast(0.0, out), out=out)


@elementwise(ops.Clip)
def clip(tape: Tape, op: ops.Clip, out: Array, x: Array) -> None:
    tape.add(x.clip, np.float32(op.low), np.float32(op.high), out)


@elementwise(ops.LeakyRelu)
def leaky_relu(tape: Tape, op: ops.LeakyRelu, out: Array, x: Array) -> None:
    """Up to a slope of 1, the function is the larger of its two lines; beyond, the smaller."""
    sloped = tape.scratch_like(out)
    tape.add(np.multiply, x, op.slope, sloped)
    tape.add(np.maximum if op.slope <= 1 else np.minimum, x, sloped, out=out)


@elementwise(ops.PRelu)
def prelu(tape: Tape, op: ops.PRelu, out: Array, x: Array, slope: Array) -> None:
    """max(x, 0) + slope · min(x, 0)"""
    below = tape.scratch_like(out)
    tape.add(np.minimum, x, tape.broadcast(0.0, out), out=below)
    tape.add(np.multiply, below, slope, below)
    relu(tape, op, out, x)
    tape.add(np.add, out, below, out)


@elementwise(ops.Elu)
def elu(tape: Tape, op: ops.Elu, out: Array, x: Array) -> None:
    """max(x, 0) + α(exp(min(x, 0)) − 1)"""
    below = tape.scratch_like(out)
    tape.add(np.minimum, x, tape.broadcast(0.0, out), out=below)
    tape.add(np.expm1, below, below)
    tape.add(np.multiply, below, op.alpha, below)
    relu(tape, op, out, x)
    tape.add(np.add, out, below, out)


@elementwise(ops.Sigmoid, ops.NormalCdf)
def sigmoid(tape: Tape, op: ops.Elementwise, out: Array, x: Array) -> None:
    """1 / (1 + e⁻ᶻ), which keeps the digits of a small probability."""
    tape.add(np.divide, 1.0, _one_plus_exp(tape, op, out, x), out)


@elementwise(ops.Silu, ops.Gelu, ops.TanhGelu)
def gated(tape: Tape, op: ops.Activation, out: Array, x: Array) -> None:
    """x·σ(z), which is x / (1 + e⁻ᶻ), and also x/2 + x/2·tanh(z/2)."""
    if not tape.quick_tanh:
        tape.add(np.divide, x, _one_plus_exp(tape, op, out, x), out)
        return
    is_silu = isinstance(op, ops.Silu)  # its z/2 is x/2, which is needed anyway
    term = tape.scratch_like(out) if is_silu else _logit(tape, op, out, x, factor=0.5)
    tape.add(np.multiply, x, 0.5, out)
    tape.add(np.tanh, out if is_silu else term, term)
    tape.add(np.multiply, term, out, term)
    tape.add(np.add, term, out, out)


def _one_plus_exp(tape: Tape, op: ops.Elementwise, out: Array, x: Array) -> Array:
    result = _logit(tape, op, out, x, factor=-1)
    tape.add(np.exp, result, result)
    tape.add(np.add, result, 1.0, result)
    return result


def _logit(tape: Tape, op: ops.Elementwise, out: Array, x: Array, factor: float) -> Array:
    """factor·z, where z = x·p(x²) for the op's polynomial p, by Horner's rule."""
    highest, *lower = (factor * each for each in reversed(LOGITS[type(op)]))
    z = tape.scratch_like(out)
    if not lower:
        tape.add(np.multiply, x, highest, z)
        return z
    squares = tape.scratch_like(out) if lower[1:] else z
    tape.add(np.square, x, squares)
    tape.add(np.multiply, squares, highest, z)
    for number, coefficient in enumerate(lower, start=1):
        tape.add(np.add, z, coefficient, z)
        tape.add(np.multiply, z, x if number == len(lower) else squares, z)
    return z


@elementwise(ops.HardSigmoid)
def hard_sigmoid(tape: Tape, op: ops.Activation, out: Array, x: Array) -> None:
    tape.add(np.multiply, x, 1 / 6, out)
    tape.add(np.add, out, 0.5, out)
    clip(tape, ops.Clip(0, 1), out, out)


@elementwise(ops.HardSwish)
def hard_swish(tape: Tape, op: ops.HardSwish, out: Array, x: Array) -> None:
    gate = tape.scratch_like(out)
    hard_sigmoid(tape, op, gate, x)
    tape.add(np.multiply, x, gate, out)


@elementwise(ops.Softplus)
def softplus(tape: Tape, op: ops.Softplus, out: Array, x: Array) -> None:
    tape.add(np.logaddexp, x, 0.0, out)


@elementwise(ops.PassBetween)
def pass_between(tape: Tape, op: ops.PassBetween, out: Array, dy: Array, x: Array) -> None:
    passes = tape.scratch_like(out, dtype=bool)
    tape.add(np.greater, x, np.float32(op.low), passes)
    if op.high < inf:
        below = tape.scratch_like(out, dtype=bool)
        tape.add(np.less, x, np.float32(op.high), below)
        tape.add(np.logical_and, passes, below, passes)
    tape.add(np.multiply, dy, passes, out)


@elementwise(ops.Power)
def power(tape: Tape, op: ops.Power, out: Array, x: Array) -> None:
    tape.add(np.power, x, op.exponent, out)


@elementwise(ops.Broadcast)
def broadcast(tape: Tape, op: ops.Broadcast, out: Array, a: Array, b: Array) -> None:
    tape.add(np.copyto, out, a)
