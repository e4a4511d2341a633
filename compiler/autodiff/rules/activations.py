"""The gradients of `compiler/ops/activations.py`.

Where it can, a rule reads y and not x. Then x need not be kept, and its layer stays fused.
"""

from math import pi, sqrt

from dlfc.compiler import ops
from dlfc.compiler.autodiff.rules.table import Shares, rule
from dlfc.compiler.autodiff.terms import Term


@rule(ops.Relu)
def relu(op: ops.Relu, dy: Term, y: Term, x: Term) -> Shares:
    """1 where x > 0, else 0: the gradient comes through whole, or not at all."""
    return [dy.apply(ops.PassBetween(0), y)]


@rule(ops.Clip)
def clip(op: ops.Clip, dy: Term, y: Term, x: Term) -> Shares:
    """1 between the bounds, else 0"""
    return [dy.apply(ops.PassBetween(op.low, op.high), y)]


@rule(ops.LeakyRelu)
def leaky_relu(op: ops.LeakyRelu, dy: Term, y: Term, x: Term) -> Shares:
    """1 where x > 0, else the slope"""
    positive = dy.apply(ops.PassBetween(0), y if op.monotonic else x)
    return [(dy - positive) * op.slope + positive]


@rule(ops.PRelu)
def prelu(op: ops.PRelu, dy: Term, y: Term, x: Term, slope: Term) -> Shares:
    """dx as for a leaky ReLU. Where x ≤ 0, y = slope·x, so there the slope gets dy·x."""
    positive = dy.apply(ops.PassBetween(0), x)
    negative = dy - positive
    return negative * slope + positive, negative * x


@rule(ops.Elu)
def elu(op: ops.Elu, dy: Term, y: Term, x: Term) -> Shares:
    """1 where x > 0, else α·eˣ = y + α"""
    positive = dy.apply(ops.PassBetween(0), y if op.monotonic else x)
    return [(dy - positive) * (y + op.alpha) + positive]


@rule(ops.Sigmoid)
def sigmoid(op: ops.Sigmoid, dy: Term, y: Term, x: Term) -> Shares:
    """y(1 − y), which is at most ¼: each sigmoid on the way back shrinks the gradient."""
    return [(1 - y) * y * dy]


@rule(ops.Tanh)
def tanh(op: ops.Tanh, dy: Term, y: Term, x: Term) -> Shares:
    """1 − y²"""
    return [(1 - y * y) * dy]


@rule(ops.Softplus)
def softplus(op: ops.Softplus, dy: Term, y: Term, x: Term) -> Shares:
    """eˣ/(1 + eˣ) = sigmoid(x)"""
    return [x.apply(ops.Sigmoid()) * dy]


@rule(ops.HardSigmoid)
def hard_sigmoid(op: ops.HardSigmoid, dy: Term, y: Term, x: Term) -> Shares:
    """⅙ between −3 and 3, else 0"""
    return [dy.apply(ops.PassBetween(0, 1), y) / 6]


@rule(ops.Gelu)
def gelu(op: ops.Gelu, dy: Term, y: Term, x: Term) -> Shares:
    """Φ(x) + x·exp(−x²/2)/√(2π)"""
    density = (x * x * -0.5).apply(ops.Exp()) / sqrt(2 * pi)
    return [(density * x + x.apply(ops.NormalCdf())) * dy]


@rule(ops.Silu)
def silu(op: ops.Silu, dy: Term, y: Term, x: Term) -> Shares:
    """s + x·s(1 − s), where s = sigmoid(x)"""
    gate = x.apply(ops.Sigmoid())
    return [((1 - gate) * y + gate) * dy]


@rule(ops.HardSwish)
def hard_swish(op: ops.HardSwish, dy: Term, y: Term, x: Term) -> Shares:
    """hardsigmoid(x), and x/6 more between −3 and 3"""
    return [(x.apply(ops.PassBetween(-3, 3), x) / 6 + x.apply(ops.HardSigmoid())) * dy]


@rule(ops.Softmax)
def softmax(op: ops.Softmax, dy: Term, y: Term, x: Term) -> Shares:
    """dxᵢ = yᵢ(dyᵢ − Σⱼ dyⱼ·yⱼ)"""
    return [(dy - (dy * y).apply(ops.Sum((op.axis,)))) * y]


@rule(ops.LogSoftmax)
def log_softmax(op: ops.LogSoftmax, dy: Term, y: Term, x: Term) -> Shares:
    """dxᵢ = dyᵢ − softmax(x)ᵢ · Σⱼ dyⱼ. Under cross-entropy that is (softmax(x) − target)/N."""
    total = dy.apply(ops.Sum((op.axis,)))
    return [dy - y.apply(ops.Exp()) * total]
