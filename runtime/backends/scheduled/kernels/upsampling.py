"""`upsample` and its gradient, one axis at a time.

Old cell i gives the new cells i·scale + p, where p is called the phase. Those of one phase are a
strided view, and all lie equally far from their old cells.
"""

import numpy as np

from dlfc.compiler import ops
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.scheduled.kernels import views
from dlfc.runtime.backends.scheduled.kernels.job import Job, direct
from dlfc.runtime.backends.scheduled.tape import Tape


@direct(ops.Upsample)
def upsample(job: Job) -> Array:
    tape, x = job.tape, job.x
    for axis, scale in reversed(list(enumerate(job.op.scale, start=2))):
        shape = views.resized(x, axis, x.shape[axis] * scale)
        out = job.out if axis == 2 else tape.scratch_like(x, shape)
        cells, phases = _by_phase(x, out, axis)
        if job.op.mode == "nearest":
            tape.add(np.copyto, phases, cells[:, np.newaxis])
        else:
            _interpolate(tape, cells, phases)
        x = out
    return job.out


@direct(ops.UpsampleGradient)
def upsample_gradient(job: Job) -> Array:
    tape, dy = job.tape, job.x
    for axis, scale in enumerate(job.op.upsample.scale, start=2):
        shape = views.resized(dy, axis, dy.shape[axis] // scale)
        out = job.out if axis == dy.ndim - 1 else tape.scratch_like(dy, shape)
        cells, phases = _by_phase(out, dy, axis)
        tape.add(np.add.reduce, phases, 1, out=cells)
        if job.op.upsample.mode == "bilinear":
            _hand_to_neighbours(tape, phases, cells)
        dy = out
    return job.out


def _by_phase(small: Array, large: Array, axis: int) -> tuple[Array, Array]:
    """The two as cells[i, …] and phases[i, p, …]."""
    cells = np.moveaxis(small, axis, 0)
    return cells, np.moveaxis(large, axis, 0).reshape(
        (len(cells), -1, *cells.shape[1:]), copy=False
    )


def _offsets(scale: int) -> list[float]:
    """How far each phase lies from the centre of its old cell: (p + ½)/scale − ½."""
    return [(phase + 0.5) / scale - 0.5 for phase in range(scale)]


def _interpolate(tape: Tape, cells: Array, phases: Array) -> None:
    """phases[i, p] = cells[i] + offset(p) · (the slope towards the neighbour on that side)."""
    count, scale = phases.shape[:2]
    slopes = tape.scratch_like(cells, views.resized(cells, 0, count + 1))
    views.zero_around(tape, slopes, 0, slice(1, count))  # beyond the edge, the value stays level
    tape.add(np.subtract, cells[1:], cells[:-1], slopes[1:count])
    for phase, offset in enumerate(_offsets(scale)):
        out = phases[:, phase]
        tape.add(np.multiply, slopes[:-1] if offset < 0 else slopes[1:], offset, out)
        tape.add(np.add, out, cells, out)


def _hand_to_neighbours(tape: Tape, phases: Array, cells: Array) -> None:
    """A new cell that lies `offset` from its old one took that much from the neighbour instead."""
    moved = tape.scratch_like(cells)[1:]
    for phase, offset in enumerate(_offsets(phases.shape[1])):
        own, neighbours = (np.s_[1:], np.s_[:-1]) if offset < 0 else (np.s_[:-1], np.s_[1:])
        tape.add(np.multiply, phases[own, phase], abs(offset), moved)
        tape.add(np.subtract, cells[own], moved, cells[own])
        tape.add(np.add, cells[neighbours], moved, cells[neighbours])
