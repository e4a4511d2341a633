"""Matrix products with packed weights, and the ops that are nothing more.

`compiler/schedule/packing.py` explains blocks and panels. Without them, all of this comes to one
`np.matmul`.
"""

from math import prod

import numpy as np

from dlfc.compiler.ops import Dense
from dlfc.compiler.schedule.packing import WIDEST_WHOLE
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.scheduled.kernels import views
from dlfc.runtime.backends.scheduled.kernels.job import Job, direct
from dlfc.runtime.backends.scheduled.tape import Tape

SMALL_PRODUCT = 1_000_000  # rows × depth × width, up to which OpenBLAS does not pack
FEWEST_ROWS = 6  # in a small product; with fewer, it is better to let BLAS pack
SMALL_MATRIX = 16_384  # weights, below which transposing the product gains nothing
FEWEST_TRANSPOSED = 16  # rows


def multiply(tape: Tape, rows: Array, weights: Array, out: Array, first_column: int = 0) -> None:
    """out[s] = rows[s] @ W[s], for a stack of matrices, with W in blocks and panels."""
    _, blocks, panels, depth, width = weights.shape
    columns = range(first_column, first_column + out.shape[-1])
    if panels == 1:
        weights = weights[..., views.every(columns)]
    else:
        weights = weights[:, :, columns.start // width : columns.stop // width]
    if tape.cuts_products and _lies_by_columns(weights):
        _transposed(tape, rows[0], weights[0, 0, 0], out[0])
        return
    partial_sum = tape.scratch(*out.shape) if blocks > 1 else out
    for block in range(blocks):
        some = rows[..., block * depth : (block + 1) * depth]
        _by_panels(tape, some, weights[:, block], partial_sum if block else out)
        if block:
            tape.add(np.add, out, partial_sum, out)


def _lies_by_columns(weights: Array) -> bool:
    """As a dense layer's do in training, where they are read without being packed."""
    return bool(min(weights.shape[-2:]) > 1 and weights.strides[-1] != weights.itemsize)


def _transposed(tape: Tape, rows: Array, weights: Array, out: Array) -> None:
    """outᵀ = Wᵀ @ rowsᵀ. BLAS is slow on a transposed right side, and rows are quicker to copy."""
    count = len(rows)
    if count not in range(FEWEST_TRANSPOSED, WIDEST_WHOLE) or weights.size < SMALL_MATRIX:
        tape.add(np.matmul, rows, weights, out)
        return
    transposed, result = tape.scratch(*rows.T.shape), tape.scratch(*out.T.shape)
    tape.add(np.copyto, transposed, rows.T)
    _by_panels(tape, weights.T[np.newaxis], transposed[np.newaxis, np.newaxis], result[np.newaxis])
    tape.add(np.copyto, out, result.T)


def _by_panels(tape: Tape, rows: Array, weights: Array, out: Array) -> None:
    """One NumPy call loops over the panels and over strips of rows, each a small product. The
    smaller matrix goes in the inner loop, since that one is read again and again."""
    stack, panels, depth, width = weights.shape
    count = rows.shape[1]
    longest = SMALL_PRODUCT // (depth * width) if tape.cuts_products else 0
    strip = _strip_length(count, longest) if longest >= FEWEST_ROWS else count
    whole = count // strip * strip
    for start, stop, length in ((0, whole, strip), (whole, count, count - whole)):
        if length:
            left = rows[:, start:stop].reshape((stack, 1, -1, length, depth), copy=False)
            result = out[:, start:stop].reshape((stack, -1, length, panels, width), copy=False)
            # Each reads stack × panel × strip × (a matrix), and broadcasts where it has size 1.
            operands = [left, weights[:, :, np.newaxis], result.transpose(0, 3, 1, 2, 4)]
            if count > panels * width:
                operands = [each.swapaxes(1, 2) for each in operands]
            tape.add(np.matmul, *operands, order="C")


def _strip_length(count: int, longest: int) -> int:
    """One that divides the rows, if possible: a remainder fetches the weights again."""
    lengths = range(min(count, longest), min(count, longest) // 2, -1)
    return next((length for length in lengths if count % length == 0), lengths[0])


def by_group(matrix: Array, groups: int) -> Array:
    """rows × (groups · width) as a stack: groups × rows × width."""
    return matrix.reshape((len(matrix), groups, -1), copy=False).transpose(1, 0, 2)


def multiply_into_cells(job: Job, rows: Array) -> Array:
    """Each row gives the channels of one cell of the job's result."""
    matrix, written = views.writable_cells(job.tape, job.out, (-1, job.out.shape[1]))
    multiply(job.tape, rows, job.operands[0], by_group(matrix, len(rows)), job.first_channel)
    return written


def gemm(job: Job) -> Array:
    """A dense layer, or a 1×1 convolution: with channels last, the image is a matrix already."""
    if isinstance(job.op, Dense):
        count = prod(job.out.shape[:-1])
        rows = views.readable(job.tape, job.own_steps, (1, count, job.x.shape[-1]))
        matrix, written = views.writable(job.tape, job.out, (1, count, job.out.shape[-1]))
        multiply(job.tape, rows, job.operands[0], matrix, job.first_channel)
        return written
    return multiply_into_cells(job, cell_rows(job))


@direct(Dense)
def unpacked(job: Job) -> Array:
    """x @ Wᵀ + b, with W as it is stored."""
    weight, *bias = job.operands
    rows = views.readable(job.tape, job.own_steps, (-1, weight.shape[1]))
    matrix, written = views.writable(job.tape, job.out, (len(rows), len(weight)))
    job.tape.add(np.matmul, rows, weight.T, matrix)
    for each in bias:
        job.tape.add(np.add, matrix, each, matrix)
    return written


def cell_rows(job: Job) -> Array:
    """groups × cells × channels of the group"""
    cells = views.channels_last(job.x)[:, views.every(job.rows)]
    matrix = views.readable(job.tape, cells, (prod(cells.shape[:3]), cells.shape[3]))
    return by_group(matrix, job.op.groups)
