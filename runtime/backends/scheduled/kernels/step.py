"""Recording one piece of a step: its first op's kernel, and then whatever was fused after it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dlfc.compiler import ops
from dlfc.compiler.ir import Op
from dlfc.compiler.schedule.plan import Algorithm, Piece, ScheduleStep
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.scheduled.kernels import (  # noqa: F401  (importing registers the direct kernels)
    convolution,
    gradients,
    normalization,
    pooling,
    shape,
    upsampling,
    views,
)
from dlfc.runtime.backends.scheduled.kernels.elementwise import ELEMENTWISE
from dlfc.runtime.backends.scheduled.kernels.job import DIRECT, Job
from dlfc.runtime.backends.scheduled.kernels.product import gemm
from dlfc.runtime.backends.scheduled.kernels.transposed import scatter
from dlfc.runtime.backends.scheduled.kernels.winograd import winograd
from dlfc.runtime.backends.scheduled.tape import Tape

ALGORITHMS: dict[Algorithm, Callable[[Job], Array]] = {
    Algorithm.DIRECT: lambda job: DIRECT[job.op](job),
    Algorithm.GEMM: gemm,
    Algorithm.IM2COL: convolution.im2col,
    Algorithm.WINOGRAD: winograd,
    Algorithm.DEPTHWISE: convolution.depthwise,
    Algorithm.BATCH_LAST: convolution.batch_last,
}

Link = tuple[Op, Sequence[Array]]  # an elementwise op, and its operands besides the result so far


class _Operand(NamedTuple):
    array: Array
    batched: bool


def record_piece(
    tape: Tape, step: ScheduleStep, piece: Piece, arrays: Sequence[Array], whole: Array
) -> None:
    """`arrays` are the step's operands, and `whole` its result, all for one tile."""
    tape.start_piece()
    out = views.part_of(whole, piece)

    def fitted(operands: Sequence[_Operand]) -> list[Array]:
        return [_fitted(tape, operand, piece, out) for operand in operands]

    operands = list(map(_Operand, arrays, (node.batched for node in step.operands)))
    (op, inputs), *rest = ops.Fused.of(step.node).links(operands)
    pool = next((each for each, _ in rest if isinstance(each, ops.MaxPool)), None)
    links: list[Link] = [(each, fitted(its)) for each, its in rest if each is not pool]
    if isinstance(op, ops.Elementwise):
        ELEMENTWISE[op](tape, op, out, *fitted(inputs))
        _finish(tape, out, links, out)
        return

    x, *others = (operand.array for operand in inputs)
    job = Job(tape, op, step.kernel, x, others, out, piece)
    job.bias = _bias(job)
    result = _with_pool(job, pool) if pool else _run(job)
    if job.bias is not None:  # the kernel left it to us
        links.insert(0, (ops.Add(), [tape.spread(job.bias, out)]))
    _finish(tape, result, links, out)


def _fitted(tape: Tape, operand: _Operand, piece: Piece, out: Array) -> Array:
    """The part of an elementwise operand that meets this piece of the result."""
    array, batched = operand
    if not batched and array.size == 1:
        return array.reshape(())
    part = views.part_of(array.reshape((1,) * (out.ndim - array.ndim) + array.shape), piece)
    return part if batched else tape.spread(part, out)


def _bias(job: Job) -> Array | None:
    """That of the piece's channels, shaped to broadcast over the result."""
    if not isinstance(job.op, ops.Linear) or len(job.operands) < 2:
        return None
    _, bias = job.operands
    if job.piece.channels:
        bias = bias[views.every(job.piece.channels)]
    spatial_axes = 0 if isinstance(job.op, ops.Dense) else job.out.ndim - 2
    return bias.reshape(-1, *[1] * spatial_axes)


def _run(job: Job) -> Array:
    if isinstance(job.op, ops.ConvTranspose):  # with the batch last too
        return scatter(job)
    return ALGORITHMS[job.kernel.algorithm](job)


def _with_pool(job: Job, pool: ops.MaxPool) -> Array:
    """Convolve just the rows that this piece's windows read, and pool them at once.

    The bias is the same all over a window, so it can wait until after the maximum.
    """
    out, first_row = job.out, job.first_row
    height, *width = job.op.window.outputs(job.x.shape[2:])
    _, read = views.inside(views.reach(pool.window.axes[0], job.rows), height)
    rows = range(height)[read]
    job.piece = replace(job.piece, rows=rows)
    job.out = job.tape.scratch_like(out, (*out.shape[:2], len(rows), *width))
    pooling.pool(job.tape, np.maximum, pool.window, _run(job), out, first_row, rows.start)
    return out


def _finish(tape: Tape, result: Array, links: Sequence[Link], out: Array) -> None:
    """Work in place, and let the last op carry the result to where it belongs."""
    for position, (op, operands) in enumerate(links, start=1):
        ELEMENTWISE[op](tape, op, out if position == len(links) else result, result, *operands)
    if not links and result is not out:
        tape.copy(out, result)
