"""Elementwise ops and activations. Each takes (tape, op, out, x, …), and `out` may be `x`.

Every call names the array that it writes, as its last argument, so that a run allocates nothing.
"""

from math import inf, sqrt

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

# erfc(z) ≈ (a₁t + … + a₅t⁵)·exp(−z²), t = 1/(1 + p·z), within 1.5e-7 (Abramowitz & Stegun 7.1.26)
ERFC_P = 0.3275911
ERFC_COEFFICIENTS = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)  # a₅ to a₁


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


@elementwise(ops.Sigmoid, ops.Silu)
def sigmoid(tape: Tape, op: ops.Sigmoid | ops.Silu, out: Array, x: Array) -> None:
    """1 / (1 + e⁻ˣ), or x / (1 + e⁻ˣ)"""
    divisor = tape.scratch_like(out)
    tape.add(np.negative, x, divisor)
    tape.add(np.exp, divisor, divisor)
    tape.add(np.add, divisor, 1.0, divisor)
    tape.add(np.divide, x if isinstance(op, ops.Silu) else 1.0, divisor, out)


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


@elementwise(ops.Gelu)
def gelu(tape: Tape, op: ops.Gelu, out: Array, x: Array) -> None:
    """max(x, 0) − |x|·Φ(−|x|)"""
    size, tail = _normal_tail(tape, out, x)
    tape.add(np.multiply, tail, size, tail)
    relu(tape, op, out, x)
    tape.add(np.subtract, out, tail, out)


@elementwise(ops.TanhGelu)
def tanh_gelu(tape: Tape, op: ops.TanhGelu, out: Array, x: Array) -> None:
    """x / (1 + e⁻²ᶻ), where z = x·(LINEAR + CUBIC·x²), since ½(1 + tanh z) = σ(2z)."""
    divisor = tape.scratch_like(out)
    tape.add(np.square, x, divisor)
    tape.add(np.multiply, divisor, -2 * op.CUBIC, divisor)
    tape.add(np.add, divisor, -2 * op.LINEAR, divisor)
    tape.add(np.multiply, divisor, x, divisor)
    tape.add(np.exp, divisor, divisor)
    tape.add(np.add, divisor, 1.0, divisor)
    tape.add(np.divide, x, divisor, out)


@elementwise(ops.NormalCdf)
def normal_cdf(tape: Tape, op: ops.NormalCdf, out: Array, x: Array) -> None:
    """½ ± (½ − Φ(−|x|)), with the sign of x"""
    _, tail = _normal_tail(tape, out, x)
    tape.add(np.subtract, 0.5, tail, tail)
    tape.add(np.copysign, tail, x, out)
    tape.add(np.add, out, 0.5, out)


def _normal_tail(tape: Tape, out: Array, x: Array) -> tuple[Array, Array]:
    """|x|, and Φ(−|x|) = ½·erfc(|x|/√2). SciPy's erf would take one element at a time."""
    # With z = |x|/√2: t = 1/(1 + p·z) = (√2/p) / (√2/p + |x|), and exp(−z²) = exp(−x²/2).
    size, t, tail = (tape.scratch_like(out) for _ in range(3))
    tape.add(np.absolute, x, size)
    tape.add(np.add, size, sqrt(2) / ERFC_P, t)
    tape.add(np.divide, sqrt(2) / ERFC_P, t, t)
    tape.add(np.multiply, t, ERFC_COEFFICIENTS[0] / 2, tail)
    for coefficient in ERFC_COEFFICIENTS[1:]:  # Horner's rule
        tape.add(np.add, tail, coefficient / 2, tail)
        tape.add(np.multiply, tail, t, tail)
    tape.add(np.square, size, t)
    tape.add(np.multiply, t, -0.5, t)
    tape.add(np.exp, t, t)
    tape.add(np.multiply, tail, t, tail)
    return size, tail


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
