"""The gradients of `compiler/ops/reduction.py`: each term of a sum gets the whole of dy."""

from dlfc.compiler import ops
from dlfc.compiler.autodiff.rules.table import Shares, rule
from dlfc.compiler.autodiff.terms import Term


@rule(ops.Sum)
def total(op: ops.Sum, dy: Term, y: Term, x: Term) -> Shares:
    return [dy.apply(ops.Stretch(), x)]


@rule(ops.BatchSum)
def batch_sum(op: ops.BatchSum, dy: Term, y: Term, a: Term, b: Term | None = None) -> Shares:
    if op.kept is not None:
        dy = dy.reshaped((*dy.shape, *[1] * (len(a.shape) - op.kept - 1)))
    return [b * dy, a * dy] if b else [dy.apply(ops.Stretch(), a)]
