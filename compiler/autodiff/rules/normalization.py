"""The gradients of `compiler/ops/normalization.py`.

With x̂ = (x − μ)/σ, the result is γ·x̂ + β. So dγ = Σ dy·x̂ and dβ = Σ dy. Where μ and σ come from x
itself, they take away the parts of the gradient that would only shift or stretch it:

    dx = (g − mean(g) − x̂·mean(g·x̂)) / σ,    where g = γ·dy
"""

from math import prod

from dlfc.compiler import ops
from dlfc.compiler.autodiff.rules.table import Shares, rule
from dlfc.compiler.autodiff.terms import Term


@rule(ops.BatchNorm)
def batch_norm(op: ops.BatchNorm, dy: Term, y: Term, x: Term, *vectors: Term) -> Shares:
    """With its running statistics, as when it is frozen, it is only a scale: dx = dy·γ/σ."""
    gamma, _, mean, variance = vectors
    sigma = (variance + op.eps).apply(ops.Sqrt())
    d_gamma = dy.apply(ops.BatchSum(kept=0), x - mean.for_channels_of(x)) / sigma
    dx = dy * (gamma / sigma).for_channels_of(x)
    return dx, d_gamma, dy.apply(ops.BatchSum(kept=0)), None, None


@rule(ops.TrainingBatchNorm)
def training_batch_norm(
    op: ops.TrainingBatchNorm, dy: Term, y: Term, x: Term, centred: Term, *vectors: Term
) -> Shares:
    """The two means are dβ and dγ over the count, so most of the arithmetic is on short vectors."""
    gamma, _, variance = vectors
    sigma, count = (variance + op.eps).apply(ops.Sqrt()), x.cells_per(kept=0)
    d_beta = dy.apply(ops.BatchSum(kept=0))
    d_gamma = dy.apply(ops.BatchSum(kept=0), centred) / sigma
    slope, shift, scale = (
        each.for_channels_of(x)
        for each in (-d_gamma / (count * sigma), d_beta / count, gamma / sigma)
    )
    return (centred * slope + dy - shift) * scale, None, d_gamma, d_beta, None


@rule(ops.LayerNorm)
def layer_norm(op: ops.LayerNorm, dy: Term, y: Term, x: Term, gamma: Term, beta: Term) -> Shares:
    dx, standard = _through_standardizing(dy * gamma, x, op.eps)
    sum_for_each_feature = ops.BatchSum(kept=len(x.shape) - 1)
    return dx, dy.apply(sum_for_each_feature, standard), dy.apply(sum_for_each_feature)


@rule(ops.Standardize)
def standardize(op: ops.Standardize, dy: Term, y: Term, x: Term) -> Shares:
    return _through_standardizing(dy, x, op.eps)[:1]


def _through_standardizing(g: Term, x: Term, eps: float) -> tuple[Term, Term]:
    """dx and x̂, along the last axis."""

    def mean(value: Term) -> Term:
        return value.apply(ops.Sum((len(x.shape) - 1,))) / x.shape[-1]

    centred = x - mean(x)
    sigma = (mean(centred * centred) + eps).apply(ops.Sqrt())
    standard = centred / sigma
    return (g - mean(g) - standard * mean(g * standard)) / sigma, standard


@rule(ops.LocalResponseNorm)
def local_response_norm(op: ops.LocalResponseNorm, dy: Term, y: Term, x: Term) -> Shares:
    """With s = k + α·mean(x²):  dx = dy·s^−β − 2αβ·x·mean(dy·y/s)"""

    def mean(value: Term) -> Term:
        rows = value.reshaped((1, x.shape[0], prod(x.shape[1:])))
        return rows.apply(op.neighbours).reshaped(x.shape)

    s = mean(x * x) * op.alpha + op.k
    return [s.apply(ops.Power(-op.beta)) * dy - mean(dy * y / s) * x * (2 * op.alpha * op.beta)]
