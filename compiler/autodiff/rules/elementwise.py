"""The gradients of `compiler/ops/elementwise.py`."""

from dlfc.compiler import ops
from dlfc.compiler.autodiff.rules.table import Shares, rule
from dlfc.compiler.autodiff.terms import Term


@rule(ops.Add)
def add(op: ops.Add, dy: Term, y: Term, a: Term, b: Term) -> Shares:
    return dy, dy


@rule(ops.Sub)
def sub(op: ops.Sub, dy: Term, y: Term, a: Term, b: Term) -> Shares:
    return dy, -dy


@rule(ops.Mul)
def mul(op: ops.Mul, dy: Term, y: Term, a: Term, b: Term) -> Shares:
    return dy * b, dy * a


@rule(ops.Div)
def div(op: ops.Div, dy: Term, y: Term, a: Term, b: Term) -> Shares:
    """∂(a/b)/∂b = −a/b² = −y/b"""
    return dy / b, -dy * y / b


@rule(ops.Sqrt)
def sqrt(op: ops.Sqrt, dy: Term, y: Term, x: Term) -> Shares:
    """1/(2√x)"""
    return [dy / y * 0.5]


@rule(ops.Identity, ops.Dropout)
def unchanged(op: ops.Elementwise, dy: Term, y: Term, x: Term) -> Shares:
    return [dy]
