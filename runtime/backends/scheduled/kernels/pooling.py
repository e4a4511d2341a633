"""Pools, one axis at a time: k + k passes instead of k × k, and no padding is ever written."""

import numpy as np

from dlfc.compiler import ops
from dlfc.compiler.ops import WindowAxis
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.scheduled.kernels import views
from dlfc.runtime.backends.scheduled.kernels.job import Job, direct
from dlfc.runtime.backends.scheduled.tape import Tape

LONGEST_FLOAT32_SUM = 2048  # a running sum of more terms than this starts to lose them


@direct(ops.MaxPool)
def max_pool(job: Job) -> Array:
    pool(job.tape, np.maximum, job.op.window, job.x, job.out, job.first_row)
    return job.out


@direct(ops.AvgPool)
def avg_pool(job: Job) -> Array:
    op: ops.AvgPool = job.op
    pool(job.tape, np.add, op.window, job.x, job.out, job.first_row)
    factors = averaging_factors(job.tape, op, job.x, job.out, job.rows)
    job.tape.add(np.multiply, job.out, factors, job.out)
    return job.out


def averaging_factors(
    tape: Tape, op: ops.AvgPool, x: Array, y: Array, rows: range
) -> Array | np.float32:
    """1 / the number of cells that count, for each window in these rows."""
    outputs = (rows, *map(range, y.shape[3:]))
    counts = map(_counted_cells, op.window.axes, op.counted, x.shape[2:], outputs)
    divisors = np.prod(np.meshgrid(*counts, indexing="ij"), axis=0)
    factors = np.asarray(1 / divisors, np.float32)
    first = np.float32(factors.flat[0])
    return first if (factors == first).all() else tape.spread(factors, y)


def _counted_cells(
    dim: WindowAxis, counted: tuple[int, int], size: int, outputs: range
) -> np.ndarray:
    starts = np.array(outputs) * dim.stride - dim.before
    ends = np.minimum(starts + dim.kernel, size + counted[1])
    return np.asarray(ends - np.maximum(starts, -counted[0]))


def pool(
    tape: Tape,
    combine: np.ufunc,
    window: ops.Window,
    x: Array,
    out: Array,
    first_row: int,
    first_input_row: int = 0,
) -> None:
    """`out` begins at `first_row` of the result, and `x` at `first_input_row` of the input."""
    down, *across = window.axes
    start = first_row * down.stride - down.before - first_input_row
    if not across or across[0] == WindowAxis(kernel=1):
        _along(tape, combine, down, start, x, out, axis=2)
        return
    rows = tape.scratch_like(x, (*out.shape[:3], x.shape[3]))
    _along(tape, combine, down, start, x, rows, axis=2)
    _along(tape, combine, across[0], -across[0].before, rows, out, axis=3)


def _along(
    tape: Tape, combine: np.ufunc, dim: WindowAxis, start: int, x: Array, out: Array, axis: int
) -> None:
    """out[i] = combine over taps of x[start + i·stride + tap], wherever that cell exists."""
    x, out = np.moveaxis(x, axis, 0), np.moveaxis(out, axis, 0)
    taps = []
    for tap in range(start, start + dim.kernel):
        read = range(tap, tap + len(out) * dim.stride, dim.stride)
        outputs, present = views.inside(read, len(x))
        taps.append((out[outputs], x[present]))
    # A tap that every window has can start the result, which saves filling it first.
    complete = [cells for part, cells in taps if len(part) == len(out)]
    if len(complete) >= 2:
        tape.add(combine, *complete[:2], out=out)
    elif complete:
        tape.add(np.copyto, out, complete[0])
    else:
        tape.fill(out, -np.inf if combine is np.maximum else 0)
    partial = [(part, cells) for part, cells in taps if 0 < len(part) < len(out)]
    for part, cells in [*((out, cells) for cells in complete[2:]), *partial]:
        tape.add(combine, part, cells, out=part)


@direct(ops.GlobalMaxPool)
def global_max_pool(job: Job) -> Array:
    axes = tuple(range(2, job.x.ndim))
    job.tape.add(np.maximum.reduce, job.x, axes, out=job.out, keepdims=True)
    return job.out


@direct(ops.GlobalAvgPool)
def global_avg_pool(job: Job) -> Array:
    tape, x, out = job.tape, views.as_image(job.x), views.as_image(job.out)
    if max(x.shape[2:]) > LONGEST_FLOAT32_SUM:
        tape.add(lambda: np.copyto(out, x.mean((2, 3), np.float64, keepdims=True)))
        return job.out
    columns = tape.scratch_like(x, (*x.shape[:2], 1, x.shape[3]))
    tape.add(np.add.reduce, x, 2, out=columns, keepdims=True)
    tape.add(np.add.reduce, columns, 3, out=out, keepdims=True)
    tape.add(np.multiply, out, np.float32(1 / (x.shape[2] * x.shape[3])), out)
    return job.out
