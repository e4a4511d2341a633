"""What training makes small. Each loss is a mean over the batch, as PyTorch's are."""

from collections.abc import Callable

from dlfc.compiler import ops
from dlfc.compiler.autodiff.terms import Term


def cross_entropy(logits: Term, target: Term, class_axis: int) -> Term:
    """−log p(the right class). The target is 1 at that class and 0 at the others."""
    total = logits.apply(ops.LogSoftmax(class_axis)).apply(ops.BatchSum(), target)
    return total / (target.cells_per(kept=class_axis) * -1)


def binary_cross_entropy(logits: Term, target: Term, class_axis: int) -> Term:
    """−t·log p − (1 − t)·log(1 − p), which for p = sigmoid(z) is log(1 + eᶻ) − t·z."""
    each = logits.apply(ops.Softplus()) - logits * target
    return each.apply(ops.BatchSum()) / target.cells_per()


def squared_error(values: Term, target: Term, class_axis: int) -> Term:
    """(y − t)²"""
    error = values - target
    return error.apply(ops.BatchSum(), error) / target.cells_per()


LOSSES: dict[str, Callable[[Term, Term, int], Term]] = {
    loss.__name__: loss for loss in (cross_entropy, binary_cross_entropy, squared_error)
}
