"""Ops that copy cells from place to place."""

import numpy as np

from dlfc.compiler import ops
from dlfc.runtime.arrays import Array
from dlfc.runtime.plain import KERNELS
from dlfc.runtime.scheduled.kernels import views
from dlfc.runtime.scheduled.kernels.job import Job, direct
from dlfc.runtime.scheduled.tape import Tape


@direct(ops.Transpose, ops.Relayout, ops.Crop, ops.Slice)
def copy_of_a_view(job: Job) -> Array:
    """The plain kernels of these return views, which stay valid from call to call."""
    job.tape.copy(job.out, KERNELS[job.op](job.op, job.x))
    return job.out


@direct(ops.Reshape)
def reshape(job: Job) -> Array:
    target, written = views.writable(job.tape, job.out, job.x.shape)
    job.tape.copy(target, job.x)
    return written


@direct(ops.Concat)
def concat(job: Job) -> Array:
    channel = 0
    for part in (job.x, *job.operands):
        place = job.out[:, channel : channel + part.shape[1]]
        if place.ctypes.data != part.ctypes.data:  # else it was computed in place
            job.tape.copy(place, part)
        channel += part.shape[1]
    return job.out


@direct(ops.Pad)
def pad(job: Job) -> Array:
    starts = (before for before, _ in job.op.padding)
    inner = (slice(at, at + size) for at, size in zip(starts, job.x.shape[2:], strict=True))
    job.tape.fill(job.out, 0)
    job.tape.copy(job.out[:, :, *inner], job.x)
    return job.out


@direct(ops.Upsample)
def upsample(job: Job) -> Array:
    x = job.x
    for axis, scale in reversed(list(enumerate(job.op.scale, start=2))):
        shape = (*x.shape[:axis], x.shape[axis] * scale, *x.shape[axis + 1 :])
        out = job.out if axis == 2 else job.tape.scratch_like(x, shape)
        cells = np.moveaxis(x, axis, 0)
        phases = np.moveaxis(out, axis, 0).reshape(
            (len(cells), scale, *cells.shape[1:]), copy=False
        )
        if job.op.mode == "nearest":
            job.tape.add(np.copyto, phases, cells[:, np.newaxis])
        else:
            _interpolate(job.tape, cells, phases)
        x = out
    return job.out


def _interpolate(tape: Tape, cells: Array, phases: Array) -> None:
    """phases[i, p] = cells[i] + offset(p) · (the slope towards the neighbour on that side)."""
    count, scale = phases.shape[:2]
    slopes = tape.scratch_like(cells, (count + 1, *cells.shape[1:]))
    views.zero_around(tape, slopes, 0, slice(1, count))  # beyond the edge, the value stays level
    tape.add(np.subtract, cells[1:], cells[:-1], slopes[1:count])
    for phase in range(scale):
        offset, out = (phase + 0.5) / scale - 0.5, phases[:, phase]
        tape.add(np.multiply, slopes[:-1] if offset < 0 else slopes[1:], offset, out)
        tape.add(np.add, out, cells, out)
