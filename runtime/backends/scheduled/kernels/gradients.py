"""The gradients at the inputs of activations and pools."""

from collections.abc import Iterator
from math import inf

import numpy as np

from dlfc.compiler import ops
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.scheduled.kernels import views
from dlfc.runtime.backends.scheduled.kernels.elementwise import elementwise
from dlfc.runtime.backends.scheduled.kernels.job import Job, direct
from dlfc.runtime.backends.scheduled.kernels.pooling import averaging_factors
from dlfc.runtime.backends.scheduled.tape import Tape

Index = tuple[slice, ...]


@elementwise(ops.PassBetween)
def pass_between(tape: Tape, op: ops.PassBetween, out: Array, dy: Array, x: Array) -> None:
    passes = tape.flags_like(out)
    tape.add(np.greater, x, np.float32(op.low), passes)
    if op.high < inf:
        below = tape.flags_like(out)
        tape.add(np.less, x, np.float32(op.high), below)
        tape.add(np.logical_and, passes, below, passes)
    tape.add(np.multiply, dy, passes, out)


@elementwise(ops.Power)
def power(tape: Tape, op: ops.Power, out: Array, x: Array) -> None:
    tape.add(np.power, x, op.exponent, out)


@elementwise(ops.Stretch)
def stretch(tape: Tape, op: ops.Stretch, out: Array, a: Array, b: Array) -> None:
    tape.add(np.copyto, out, a)


@direct(ops.MaxPoolGradient)
def max_pool_gradient(job: Job) -> Array:
    """Tap by tap, a cell that equals its window's maximum takes whatever is still unclaimed."""
    tape, window = job.tape, job.op.window
    dy, x, y, dx = map(views.as_image, (job.x, *job.operands, job.out))
    apart = _start_scatter(tape, window, dy, dx)
    unclaimed, spare, wins = tape.scratch_like(y), tape.scratch_like(y), tape.flags_like(y)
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
    return job.out


@direct(ops.AvgPoolGradient)
def avg_pool_gradient(job: Job) -> Array:
    tape, pool, portion = job.tape, job.op.pool, job.tape.scratch_like(job.x)
    factor = averaging_factors(tape, pool, job.out, job.x, range(job.x.shape[2]))
    tape.add(np.multiply, job.x, factor, portion)
    portion, dx = views.as_image(portion), views.as_image(job.out)
    apart = _start_scatter(tape, pool.window, portion, dx)
    for windows, cells in _taps(pool.window, portion, dx):
        if apart:
            tape.add(np.copyto, dx[cells], portion[windows])
        else:
            tape.add(np.add, dx[cells], portion[windows], dx[cells])
    return job.out


def _start_scatter(tape: Tape, window: ops.Window, dy: Array, dx: Array) -> bool:
    """Zero dx unless each cell will be written exactly once. Says whether windows lie apart."""
    axes = zip(views.two_axes(window), dy.shape[2:], dx.shape[2:], strict=True)
    if not all(views.covers_once(axis) and axis.covered(n) == size for axis, n, size in axes):
        tape.fill(dx, 0)
    return all(axis.stride >= axis.kernel for axis in window.axes)


def _taps(window: ops.Window, dy: Array, dx: Array) -> Iterator[tuple[Index, Index]]:
    """For each tap, the windows in which it meets a real cell, and those cells."""
    down, across = views.two_axes(window)
    for i, j in np.ndindex(down.kernel, across.kernel):
        rows = views.landing(down, i, range(dy.shape[2]), range(dx.shape[2]))
        columns = views.landing(across, j, range(dy.shape[3]), range(dx.shape[3]))
        yield np.s_[:, :, rows[0], columns[0]], np.s_[:, :, rows[1], columns[1]]
