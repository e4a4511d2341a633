"""The gradients at the inputs of activations, pools and `upsample`."""

from collections.abc import Iterator
from math import inf

import numpy as np

from dlfc.compiler import ops
from dlfc.compiler.ops import Slide
from dlfc.runtime.arrays import Array
from dlfc.runtime.scheduled.kernels import views
from dlfc.runtime.scheduled.kernels.elementwise import elementwise
from dlfc.runtime.scheduled.kernels.job import Job, direct
from dlfc.runtime.scheduled.kernels.pooling import shares_of
from dlfc.runtime.scheduled.tape import Tape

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
    whole = not window.padded  # then every window has every tap, and the last takes the rest
    if not whole:
        tape.copy(unclaimed, dy)
    for number, (windows, cells) in enumerate(taps):
        left = dy if whole and not number else unclaimed[windows]
        claimed = dx[cells] if apart else spare[windows]
        if whole and number == len(taps) - 1:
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
    tape, pool, share = job.tape, job.op.pool, job.tape.scratch_like(job.x)
    factor = shares_of(tape, pool, job.out, job.x, range(job.x.shape[2]))
    tape.add(np.multiply, job.x, factor, share)
    share, dx = views.as_image(share), views.as_image(job.out)
    apart = _start_scatter(tape, pool.window, share, dx)
    for windows, cells in _taps(pool.window, share, dx):
        if apart:
            tape.add(np.copyto, dx[cells], share[windows])
        else:
            tape.add(np.add, dx[cells], share[windows], dx[cells])
    return job.out


def _start_scatter(tape: Tape, window: ops.Window, dy: Array, dx: Array) -> bool:
    """Zero dx unless each cell will be written exactly once. Says whether windows lie apart."""
    axes = list(zip(views.two_axes(window), dy.shape[2:], dx.shape[2:], strict=True))
    if any(a != Slide(a.kernel, stride=a.kernel) or a.covered(n) != size for a, n, size in axes):
        tape.fill(dx, 0)
    return all(axis.stride >= axis.kernel for axis in window.axes)


def _taps(window: ops.Window, dy: Array, dx: Array) -> Iterator[tuple[Index, Index]]:
    """For each tap, the windows in which it meets a real cell, and those cells."""
    down, across = views.two_axes(window)
    for i, j in np.ndindex(down.kernel, across.kernel):
        rows = views.landing(down, i, range(dy.shape[2]), range(dx.shape[2]))
        columns = views.landing(across, j, range(dy.shape[3]), range(dx.shape[3]))
        yield np.s_[:, :, rows[0], columns[0]], np.s_[:, :, rows[1], columns[1]]


@direct(ops.UpsampleGradient)
def upsample_gradient(job: Job) -> Array:
    tape, dy, upsample = job.tape, job.x, job.op.upsample
    for axis, scale in enumerate(upsample.scale, start=2):
        shape = (*dy.shape[:axis], dy.shape[axis] // scale, *dy.shape[axis + 1 :])
        out = job.out if axis == dy.ndim - 1 else tape.scratch_like(dy, shape)
        cells = np.moveaxis(out, axis, 0)
        phases = np.moveaxis(dy, axis, 0).reshape((len(cells), scale, *cells.shape[1:]), copy=False)
        tape.add(np.add.reduce, phases, 1, out=cells)
        if upsample.mode == "bilinear":
            _hand_to_neighbours(tape, phases, cells)
        dy = out
    return job.out


def _hand_to_neighbours(tape: Tape, phases: Array, cells: Array) -> None:
    """A new cell that lies `offset` from its old one took that much from the neighbour instead."""
    scale, moved = phases.shape[1], tape.scratch_like(cells)[1:]
    for phase in range(scale):
        offset = (phase + 0.5) / scale - 0.5
        own, neighbours = (np.s_[1:], np.s_[:-1]) if offset < 0 else (np.s_[:-1], np.s_[1:])
        tape.add(np.multiply, phases[own, phase], abs(offset), moved)
        tape.add(np.subtract, cells[own], moved, cells[own])
        tape.add(np.add, cells[neighbours], moved, cells[neighbours])
