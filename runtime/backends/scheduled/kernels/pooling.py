"""Pools and their gradients.

A pool goes along one axis at a time: k + k passes instead of k × k, and no padding is ever written.
"""

from collections.abc import Iterator

import numpy as np

from dlfc.compiler import ops
from dlfc.compiler.ops import WindowAxis
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.scheduled.kernels import views
from dlfc.runtime.backends.scheduled.kernels.job import Job, direct
from dlfc.runtime.backends.scheduled.tape import Tape

LONGEST_FLOAT32_SUM = 2048  # a running sum of more terms than this starts to lose them


@direct(ops.MaxPool)
def max_pool(job: Job) -> None:
    pool(job.tape, np.maximum, job.op.window, job.x, job.out, job.first_row)


@direct(ops.AvgPool)
def avg_pool(job: Job) -> None:
    op: ops.AvgPool = job.op
    pool(job.tape, np.add, op.window, job.x, job.out, job.first_row)
    factors = _averaging_factors(job.tape, op, job.x, job.out, job.rows)
    job.tape.add(np.multiply, job.out, factors, job.out)


def _averaging_factors(
    tape: Tape, op: ops.AvgPool, x: Array, y: Array, rows: range
) -> Array | np.float32:
    """1 / the number of cells that count, for each window in these rows."""
    outputs = (rows, *map(range, y.shape[3:]))
    counts = map(op.divisors, range(len(outputs)), x.shape[2:], outputs)
    divisors = np.prod(np.meshgrid(*counts, indexing="ij"), axis=0)
    factors = np.asarray(1 / divisors, np.float32)
    first = np.float32(factors.flat[0])
    return first if (factors == first).all() else tape.broadcast(factors, y)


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
    """out[i] = combine over taps of x[start + i·stride + tap·dilation], where that cell exists."""
    x, out = np.moveaxis(x, axis, 0), np.moveaxis(out, axis, 0)
    taps = []
    for tap in range(start, start + dim.extent, dim.dilation):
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
def global_max_pool(job: Job) -> None:
    axes = tuple(range(2, job.x.ndim))
    job.tape.add(np.maximum.reduce, job.x, axes, out=job.out, keepdims=True)


@direct(ops.GlobalAvgPool)
def global_avg_pool(job: Job) -> None:
    tape, x, out = job.tape, views.as_image(job.x), views.as_image(job.out)
    if max(x.shape[2:]) > LONGEST_FLOAT32_SUM:
        tape.add(lambda: np.copyto(out, x.mean((2, 3), np.float64, keepdims=True)))
        return
    columns = tape.scratch_like(x, (*x.shape[:2], 1, x.shape[3]))
    tape.add(np.add.reduce, x, 2, out=columns, keepdims=True)
    tape.add(np.add.reduce, columns, 3, out=out, keepdims=True)
    tape.add(np.multiply, out, np.float32(1 / (x.shape[2] * x.shape[3])), out)


@direct(ops.MaxPoolGradient)
def max_pool_gradient(job: Job) -> None:
    """Tap by tap, a cell that equals its window's maximum takes whatever is still unclaimed."""
    tape, window = job.tape, job.op.window
    dy, x, y, dx = map(views.as_image, (job.x, *job.operands, job.out))
    apart = _start_scatter(tape, window, dy, dx)
    unclaimed, spare = tape.scratch_like(y), tape.scratch_like(y)
    wins = tape.scratch_like(y, dtype=bool)
    taps = list(_taps(window, dy, dx))
    unpadded = not window.padded  # every window has every tap, and the last takes the rest
    if not unpadded:
        tape.copy(unclaimed, dy)
    for number, (windows, cells) in enumerate(taps):
        left = dy if unpadded and not number else unclaimed[windows]
        claimed = dx[cells] if apart else spare[windows]
        if unpadded and number == len(taps) - 1:
            tape.add(np.copyto, claimed, left)
        else:
            tape.add(np.equal, x[cells], y[windows], wins[windows])
            tape.add(np.multiply, left, wins[windows], claimed)
            tape.add(np.subtract, left, claimed, unclaimed[windows])
        if not apart:
            tape.add(np.add, dx[cells], claimed, dx[cells])


@direct(ops.AvgPoolGradient)
def avg_pool_gradient(job: Job) -> None:
    tape, pool, portion = job.tape, job.op.pool, job.tape.scratch_like(job.x)
    factor = _averaging_factors(tape, pool, job.out, job.x, range(job.x.shape[2]))
    tape.add(np.multiply, job.x, factor, portion)
    portion, dx = views.as_image(portion), views.as_image(job.out)
    apart = _start_scatter(tape, pool.window, portion, dx)
    for windows, cells in _taps(pool.window, portion, dx):
        if apart:
            tape.add(np.copyto, dx[cells], portion[windows])
        else:
            tape.add(np.add, dx[cells], portion[windows], dx[cells])


def _start_scatter(tape: Tape, window: ops.Window, dy: Array, dx: Array) -> bool:
    """Zero dx unless each cell will be written exactly once. Says whether windows lie apart."""
    axes = zip(views.two_axes(window), dy.shape[2:], dx.shape[2:], strict=True)
    if not all(views.covers_once(axis) and axis.covered(n) == size for axis, n, size in axes):
        tape.fill(dx, 0)
    return all(axis.stride >= axis.extent for axis in window.axes)


def _taps(window: ops.Window, dy: Array, dx: Array) -> Iterator[tuple[tuple[slice, ...], ...]]:
    """For each tap, the windows in which it meets a real cell, and those cells."""
    down, across = views.two_axes(window)
    for i, j in np.ndindex(down.kernel, across.kernel):
        rows = views.landing(down, i, range(dy.shape[2]), range(dx.shape[2]))
        columns = views.landing(across, j, range(dy.shape[3]), range(dx.shape[3]))
        yield np.s_[:, :, rows[0], columns[0]], np.s_[:, :, rows[1], columns[1]]
