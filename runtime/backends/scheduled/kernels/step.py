"""Recording one piece of a step: its first op's kernel, and then whatever was fused after it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dlfc.compiler import ops
from dlfc.compiler.ir import Op
from dlfc.compiler.ir.facts import Algorithm, Fusion
from dlfc.compiler.ir.types import along_axis
from dlfc.compiler.schedule.plan import Piece, ScheduleStep
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.plain import KERNELS
from dlfc.runtime.backends.scheduled.kernels import convolution, pooling, views
from dlfc.runtime.backends.scheduled.kernels.elementwise import ELEMENTWISE
from dlfc.runtime.backends.scheduled.kernels.job import DIRECT, Job
from dlfc.runtime.backends.scheduled.kernels.product import gemm
from dlfc.runtime.backends.scheduled.kernels.winograd import winograd
from dlfc.runtime.backends.scheduled.tape import Tape

ALGORITHMS: dict[Algorithm, Callable[[Job], Array | None]] = {
    Algorithm.DIRECT: lambda job: DIRECT.functions.get(type(job.op), _by_plain_kernel)(job),
    Algorithm.GEMM: gemm,
    Algorithm.IM2COL: convolution.im2col,
    Algorithm.WINOGRAD: winograd,
    Algorithm.DEPTHWISE: convolution.depthwise,
    Algorithm.BATCH_LAST: convolution.batch_last,
}

Link = tuple[Op, Sequence[Array]]  # an elementwise op, and its operands besides the result so far
Operand = tuple[Array, bool]  # and whether it is batched


def record_piece(
    tape: Tape, step: ScheduleStep, piece: Piece, arrays: Sequence[Array], whole: Array
) -> None:
    """`arrays` are the step's operands, and `whole` its result, all for one tile."""
    tape.start_piece()
    out = views.part_of(whole, piece)

    def for_piece(operands: Sequence[Operand]) -> list[Array]:
        return [_operand_for_piece(tape, operand, piece, out) for operand in operands]

    operands = [(array, node.batched) for array, node in zip(arrays, step.operands, strict=True)]
    (op, inputs), *rest = ops.Fused.of(step.node).links(operands)
    pool = next((each for each, _ in rest if isinstance(each, ops.MaxPool)), None)
    links: list[Link] = [(each, for_piece(its)) for each, its in rest if each is not pool]
    if op.scheduling.fusion is Fusion.ANYWHERE:
        _elementwise(tape, op, out, *for_piece(inputs))
        _finish(tape, out, links, out)
        return

    x, *others = (array for array, _ in inputs)
    job = Job(tape, op, step.kernel, x, others, out, piece)
    job.bias = _bias(job)
    result = _with_pool(job, pool) if pool else _run(job)
    if job.bias is not None:  # the kernel left it to us
        links.insert(0, (ops.Add(), [tape.broadcast(job.bias, out)]))
    _finish(tape, result, links, out)


def _operand_for_piece(tape: Tape, operand: Operand, piece: Piece, out: Array) -> Array:
    """The part of an elementwise operand that meets this piece of the result."""
    array, batched = operand
    if not batched and array.size == 1:
        return array.reshape(())
    part = views.part_of(array.reshape((1,) * (out.ndim - array.ndim) + array.shape), piece)
    return part if batched else tape.broadcast(part, out)


def _bias(job: Job) -> Array | None:
    """That of the piece's channels, shaped to broadcast over the result."""
    if job.kernel.algorithm is Algorithm.DIRECT or len(job.operands) < 2:
        return None
    _, bias = job.operands
    if job.piece.channels:
        bias = bias[views.every(job.piece.channels)]
    rank = job.out.ndim - 1
    return bias.reshape(along_axis(-1, job.op.output_axis % rank, rank))


def _run(job: Job) -> Array:
    if isinstance(job.op, ops.ConvTranspose):  # with the batch last too
        return convolution.scatter(job)
    written = ALGORITHMS[job.kernel.algorithm](job)
    return job.out if written is None else written


def _by_plain_kernel(job: Job) -> None:
    """An op with no scheduled kernel runs its plain one, which is slower but gives the same."""
    whole = partial(KERNELS[job.op], job.op, job.x, *job.operands)
    job.tape.add(lambda: np.copyto(job.out, views.part_of(whole(), job.piece)))


def _elementwise(tape: Tape, op: Op, out: Array, *inputs: Array) -> None:
    if type(op) in ELEMENTWISE.functions:
        ELEMENTWISE[op](tape, op, out, *inputs)
    else:
        plain = partial(KERNELS[op], op, *inputs)
        tape.add(lambda: np.copyto(out, plain()))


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
        _elementwise(tape, op, out if position == len(links) else result, result, *operands)
    if not links and result is not out:
        tape.copy(out, result)
