"""The gradients of `compiler/ops/linear.py`.

The gradient at the input goes back through the same weights, transposed. Each weight's gradient is
the sum of dy·x over its uses, and each bias's is the sum of dy.
"""

from dlfc.compiler import ops
from dlfc.compiler.autodiff.rules.table import Shares, rule
from dlfc.compiler.autodiff.terms import Term


@rule(ops.Dense)
def dense(op: ops.Dense, dy: Term, y: Term, x: Term, weight: Term, *bias: Term) -> Shares:
    """dW = dyᵀ·x,  db = Σ dy,  dx = dy·W"""
    d_weight = dy.apply(ops.DenseWeightGradient(), x)
    d_bias = [dy.apply(ops.BatchSum(kept=len(y.shape) - 1)) for _ in bias]
    return dy.apply(op, weight.apply(ops.Transpose((1, 0)))), d_weight, *d_bias


@rule(ops.Conv)
def conv(op: ops.Conv, dy: Term, y: Term, x: Term, weight: Term, *bias: Term) -> Shares:
    """Each dy goes back over its window, through the kernel: a transposed convolution."""
    d_weight = dy.apply(ops.ConvWeightGradient(op.window, op.groups), x)
    d_bias = [dy.apply(ops.BatchSum(kept=0)) for _ in bias]
    # With a stride, the last few cells may lie in no window. Their gradient is zero.
    unread = tuple(
        axis.before + size + axis.after - axis.covered(outputs)
        for axis, size, outputs in zip(op.window.axes, x.shape[1:], y.shape[1:], strict=True)
    )
    return dy.apply(ops.ConvTranspose(op.window, unread, op.groups), weight), d_weight, *d_bias


@rule(ops.ConvTranspose)
def conv_transpose(
    op: ops.ConvTranspose, dy: Term, y: Term, x: Term, weight: Term, *bias: Term
) -> Shares:
    """A convolution's rule, with x and dy in each other's place."""
    d_weight = x.apply(ops.ConvWeightGradient(op.window, op.groups), dy)
    d_bias = [dy.apply(ops.BatchSum(kept=0)) for _ in bias]
    dx = dy.apply(ops.Conv(op.window, op.groups), weight)
    if dx.shape != x.shape:  # `output_padding` made room for further windows
        dx = dx.apply(ops.Crop((0,) * len(op.window.axes), x.shape[1:]))
    return dx, d_weight, *d_bias
