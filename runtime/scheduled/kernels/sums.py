"""Sums over the batch. Each piece of each tile adds its part to a subtotal.

A weight gradient's job is that of its layer, with one difference: `out` is dy, and is read.
"""

from collections.abc import Callable, Sequence
from math import isqrt, prod

import numpy as np

from dlfc.compiler import ops
from dlfc.compiler.schedule.plan import Algorithm, Piece, Step
from dlfc.runtime.arrays import Array
from dlfc.runtime.scheduled.kernels import convolution, views
from dlfc.runtime.scheduled.kernels.job import Job
from dlfc.runtime.scheduled.kernels.product import by_group, cell_rows, multiply
from dlfc.runtime.scheduled.kernels.step import part_of
from dlfc.runtime.scheduled.kernels.winograd import winograd_weight_gradient
from dlfc.runtime.scheduled.tape import Tape, memory_order

LONGEST_SUM = 256
FEW_FILTERS = 8


def record_sum(
    tape: Tape, step: Step, piece: Piece, arrays: Sequence[Array], subtotal: Array, first: bool
) -> None:
    tape.start_piece()
    op = step.node.op
    out = subtotal if first else tape.scratch_like(subtotal)
    if isinstance(op, ops.BatchSum):
        _add_up(tape, arrays, None if op.kept is None else op.kept + 1, out)
        result = out
    elif isinstance(op, ops.DenseWeightGradient):
        dy, x = (views.readable(tape, a, (prod(a.shape[:-1]), a.shape[-1])) for a in arrays)
        multiply(tape, dy.T[np.newaxis], x.reshape(1, 1, 1, *x.shape), out[np.newaxis])
        result = out
    else:
        job = Job(tape, op, step.kernel, arrays[1], (), part_of(arrays[0], piece))
        job.first_row = piece.rows.start if piece.rows else 0
        out, subtotal = (_by_tap(each) for each in (out, subtotal))
        result = CONVOLUTIONS[step.kernel.algorithm](job, out)
    if not first:
        tape.add(np.add, subtotal, result, subtotal)
    elif result is not out:
        tape.copy(out, result)


def _by_tap(weight: Array) -> Array:
    """filters × taps × channels, which is how a subtotal lies."""
    return np.moveaxis(weight, 1, -1).reshape((len(weight), -1, weight.shape[1]), copy=False)


def _add_up(tape: Tape, factors: Sequence[Array], kept: int | None, out: Array) -> None:
    """A product with a vector of ones is BLAS's way to sum, and far quicker than `np.sum`."""
    x = factors[0]
    if len(factors) == 2:
        x = tape.scratch_like(x)
        tape.add(np.multiply, *factors, x)
    order = memory_order(x)
    lying = x.transpose(order)
    outer = 1 if kept is None else prod(lying.shape[: order.index(kept)])
    inner = x.size // outer // out.size
    if inner > 1:
        rows, lying = views.readable(tape, lying, (-1, inner)), tape.scratch(outer * out.size)
        tape.add(np.matmul, rows, _ones(tape, inner), lying)
    # In two rounds, rows are longer, and no running sum gets long enough to lose its last terms.
    fold = max(each for each in range(1, isqrt(outer) + 1) if outer % each == 0)
    if outer > LONGEST_SUM and fold > 1:
        rows, lying = (
            views.readable(tape, lying, (-1, fold * out.size)),
            tape.scratch(fold * out.size),
        )
        tape.add(np.matmul, _ones(tape, outer // fold), rows, lying)
    rows = views.readable(tape, lying, (-1, out.size))
    tape.add(np.matmul, _ones(tape, len(rows)), rows, out.reshape(-1))


def _ones(tape: Tape, count: int) -> Array:
    return tape.repeated(np.ones(1, np.float32), (count,))


def _by_product(job: Job, out: Array) -> Array:
    """dyᵀ @ windows, for each group."""
    pointwise = job.kernel.algorithm is Algorithm.GEMM
    windows = cell_rows(job) if pointwise else convolution.window_rows(job)
    dy = views.channels_last(job.out)
    errors = by_group(views.readable(job.tape, dy, (-1, dy.shape[3])), len(windows))
    by_filter = out.reshape((len(windows), -1, windows.shape[2]), copy=False)
    job.tape.add(np.matmul, errors.mT, windows, by_filter)
    return out


def _depthwise(job: Job, out: Array) -> Array:
    """Each tap's gradient is the sum of dy·x, channel by channel."""
    windows, dy = convolution.windows_of(job), views.channels_last(job.out)
    result, products = job.tape.scratch(out.shape[1], len(out)), job.tape.scratch(*dy.shape)
    for total, (i, j) in zip(result, np.ndindex(windows.shape[3:5]), strict=True):
        job.tape.add(np.multiply, dy, windows[:, :, :, i, j], products)
        _add_up(job.tape, [products], 3, total)
    return result.T[..., np.newaxis]


def _batch_last(job: Job, out: Array) -> Array:
    """For each cell, dy[filters, samples] @ x[window, samples]ᵀ. Then the sum over the cells."""
    tape, windows = job.tape, convolution.window_matrices(job)
    dy = views.as_image(job.out).transpose(2, 3, 1, 0)
    left, right = dy, windows.mT
    if turned := len(out) > FEW_FILTERS:  # they fill a vector register, so put them innermost
        left, right = windows, tape.scratch(*dy.mT.shape)
        tape.add(np.copyto, right, dy.mT)
    products = tape.scratch(*left.shape[:3], right.shape[3])
    tape.add(np.matmul, left, right, products)
    total = tape.scratch(*products.shape[2:])
    _add_up(tape, [products.reshape(-1, total.size)], 1, total)
    down, across = views.two_axes(job.op.window)
    by_tap = (total.T if turned else total).reshape(
        (len(out), across.kernel, down.kernel, -1), copy=False
    )
    tape.copy(out.reshape(by_tap.swapaxes(1, 2).shape, copy=False), by_tap.swapaxes(1, 2))
    return out


CONVOLUTIONS: dict[Algorithm, Callable[[Job, Array], Array]] = {
    Algorithm.GEMM: _by_product,
    Algorithm.IM2COL: _by_product,
    Algorithm.WINOGRAD: lambda job, _: winograd_weight_gradient(job),
    Algorithm.DEPTHWISE: _depthwise,
    Algorithm.BATCH_LAST: _batch_last,
}
