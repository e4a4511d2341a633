"""The gradients of `compiler/ops/pooling.py`."""

from math import prod

from dlfc.compiler import ops
from dlfc.compiler.autodiff.rules.table import Shares, rule
from dlfc.compiler.autodiff.terms import Term


@rule(ops.MaxPool)
def max_pool(op: ops.MaxPool, dy: Term, y: Term, x: Term) -> Shares:
    return [dy.apply(ops.MaxPoolGradient(op.window), x, y)]


@rule(ops.AvgPool)
def avg_pool(op: ops.AvgPool, dy: Term, y: Term, x: Term) -> Shares:
    return [dy.apply(ops.AvgPoolGradient(op), x)]


@rule(ops.GlobalAvgPool)
def global_avg_pool(op: ops.GlobalAvgPool, dy: Term, y: Term, x: Term) -> Shares:
    return [(dy / prod(x.shape[1:])).apply(ops.Stretch(), x)]


@rule(ops.GlobalMaxPool)
def global_max_pool(op: ops.GlobalMaxPool, dy: Term, y: Term, x: Term) -> Shares:
    """dy goes to the largest cell. Several that are equal share it."""
    largest = x.apply(ops.Equal(), y)
    return [largest * (dy / largest.apply(ops.Sum(tuple(range(1, len(x.shape))))))]
