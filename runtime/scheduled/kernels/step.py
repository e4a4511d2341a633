"""Recording one piece of a step: its first op's kernel, and then whatever was fused after it."""

from collections.abc import Callable, Sequence

import numpy as np

from dlfc.compiler import ops
from dlfc.compiler.ir import Op
from dlfc.compiler.schedule.plan import Algorithm, Piece, Step
from dlfc.runtime.arrays import Array
from dlfc.runtime.scheduled.kernels import (  # noqa: F401  (importing registers the direct kernels)
    convolution,
    gradients,
    normalization,
    pooling,
    shape,
    views,
)
from dlfc.runtime.scheduled.kernels.elementwise import ELEMENTWISE
from dlfc.runtime.scheduled.kernels.job import DIRECT, Job
from dlfc.runtime.scheduled.kernels.product import gemm
from dlfc.runtime.scheduled.kernels.transposed import scatter
from dlfc.runtime.scheduled.kernels.winograd import winograd
from dlfc.runtime.scheduled.tape import Tape

ALGORITHMS: dict[Algorithm, Callable[[Job], Array]] = {
    Algorithm.DIRECT: lambda job: DIRECT[job.op](job),
    Algorithm.GEMM: gemm,
    Algorithm.IM2COL: convolution.im2col,
    Algorithm.WINOGRAD: winograd,
    Algorithm.DEPTHWISE: convolution.depthwise,
    Algorithm.BATCH_LAST: convolution.batch_last,
}

Link = tuple[Op, Sequence[Array]]


def part_of(value: np.ndarray, piece: Piece) -> np.ndarray:
    """An axis of size 1 is one that broadcasts, and stays whole."""
    if piece.channels and value.shape[1] > 1:
        value = value[:, views.every(piece.channels)]
    if piece.rows and value.shape[2] > 1:
        value = value[:, :, views.every(piece.rows)]
    return value


def record_piece(
    tape: Tape, step: Step, piece: Piece, arrays: Sequence[Array], whole: Array
) -> None:
    tape.start_piece()
    out = part_of(whole, piece)

    def operand(array: Array, batched: bool) -> Array:
        if not batched and array.size == 1:
            return array.reshape(())
        part = part_of(array.reshape((1,) * (out.ndim - array.ndim) + array.shape), piece)
        return part if batched else tape.spread(part, out)

    pairs = [(array, node.batched) for array, node in zip(arrays, step.operands, strict=True)]
    (op, inputs), *rest = ops.Fused.of(step.node).links(pairs)
    pool = rest.pop(0)[0] if rest and isinstance(rest[0][0], ops.MaxPool) else None
    links: list[Link] = [(each, [operand(*pair) for pair in its]) for each, its in rest]
    if isinstance(op, ops.Elementwise):
        ELEMENTWISE[op](tape, op, out, *(operand(*pair) for pair in inputs))
        _finish(tape, out, links, out)
        return

    x, *others = (array for array, _ in inputs)
    job = Job(tape, op, step.kernel, x, others, out)
    job.first_row = piece.rows.start if piece.rows else 0
    job.first_channel = piece.channels.start if piece.channels else 0
    if isinstance(op, ops.Linear) and len(others) == 2:
        trailing = 0 if isinstance(op, ops.Dense) else out.ndim - 2
        job.bias = others[1][views.every(piece.channels or range(len(others[1])))]
        job.bias = job.bias.reshape(-1, *[1] * trailing)
    result = _with_pool(job, pool) if isinstance(pool, ops.MaxPool) else _run(job)
    if job.bias is not None:
        links.insert(0, (ops.Add(), [tape.spread(job.bias, out)]))
    _finish(tape, result, links, out)


def _run(job: Job) -> Array:
    if isinstance(job.op, ops.ConvTranspose):
        return scatter(job)
    return ALGORITHMS[job.kernel.algorithm](job)


def _with_pool(job: Job, pool: ops.MaxPool) -> Array:
    """Convolve just the rows that this piece's windows read, and pool them at once.

    The bias is the same all over a window, so it can wait until after the maximum.
    """
    out, first_row = job.out, job.first_row
    height, *width = job.op.window.outputs(job.x.shape[2:])
    _, rows = views.inside(views.reach(pool.window.axes[0], job.rows), height)
    job.first_row = rows.start
    job.out = job.tape.scratch_like(out, (*out.shape[:2], rows.stop - rows.start, *width))
    pooling.pool(job.tape, np.maximum, pool.window, _run(job), out, first_row, rows.start)
    return out


def _finish(tape: Tape, result: Array, links: Sequence[Link], out: Array) -> None:
    """Work in place, and let the last op carry the result to where it belongs."""
    for position, (op, operands) in enumerate(links, start=1):
        ELEMENTWISE[op](tape, op, out if position == len(links) else result, result, *operands)
    if not links and result is not out:
        tape.copy(out, result)
