"""Ops that copy cells from place to place."""

import numpy as np

from dlfc.compiler import ops
from dlfc.runtime.backends.arrays import Array, along
from dlfc.runtime.backends.plain import KERNELS
from dlfc.runtime.backends.plain.kernels import border_copies, indexing, phases_of, unpadded
from dlfc.runtime.backends.scheduled.kernels import views
from dlfc.runtime.backends.scheduled.kernels.job import Job, direct
from dlfc.runtime.backends.scheduled.tape import Tape


@direct(ops.Transpose, ops.Relayout, ops.Crop, ops.Slice)
def copy_of_a_view(job: Job) -> None:
    """The plain kernels of these return views, which stay valid from call to call."""
    job.tape.copy(job.out, KERNELS[job.op](job.op, job.x))


@direct(ops.Reshape)
def reshape(job: Job) -> Array:
    target, written = views.writable(job.tape, job.out, job.x.shape)
    job.tape.copy(target, job.x)
    return written


@direct(ops.Concat)
def concat(job: Job) -> None:
    axis, start = job.op.axis + 1, 0
    for part in (job.x, *job.operands):
        job.tape.copy(job.out[along(axis, slice(start, start + part.shape[axis]))], part)
        start += part.shape[axis]


@direct(ops.Gather)
def gather(job: Job) -> None:
    x, out, index = job.x, job.out, indexing(job.operands[0], job.op.axis + 1)
    job.tape.add(lambda: np.copyto(out, x[index]))


@direct(ops.ScatterAdd)
def scatter_add(job: Job) -> None:
    (indices, values), out, axis = job.operands, job.out, job.op.axis + 1
    index = indexing(indices, axis)
    job.tape.copy(out, job.x)
    if indices.shape[axis] == 1:  # no index can repeat, so a quicker way is safe
        job.tape.add(lambda: out.__setitem__(index, out[index] + values))
    else:
        job.tape.add(np.add.at, out, index, values)


@direct(ops.Pad)
def pad(job: Job) -> None:
    job.tape.fill(job.out, 0)
    job.tape.copy(unpadded(job.out, job.op.padding), job.x)


@direct(ops.BorderPad)
def border_pad(job: Job) -> None:
    job.tape.copy(unpadded(job.out, job.op.padding), job.x)
    for axis, size in enumerate(job.x.shape[2:]):
        lines = np.moveaxis(job.out, axis + 2, 0)
        for cell, source in border_copies(job.op, axis, size):
            job.tape.add(np.copyto, lines[cell], lines[source])


@direct(ops.Interleave)
def interleave(job: Job) -> None:
    for target, source in phases_of(job.op.scale, job.op.start, job.out, job.x):
        job.tape.copy(target, source)


@direct(ops.Deinterleave)
def deinterleave(job: Job) -> None:
    if job.out.size > job.x.size:
        job.tape.fill(job.out, 0)
    for source, target in phases_of(job.op.scale, (0,) * len(job.op.scale), job.x, job.out):
        job.tape.copy(target, source)


# Upsampling goes along one axis at a time. Old cell i gives the new cells i·scale + p, where p is
# called the phase. Those of one phase are a strided view, equally far from their old cells.


@direct(ops.Upsample)
def upsample(job: Job) -> None:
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


@direct(ops.UpsampleGradient)
def upsample_gradient(job: Job) -> None:
    tape, dy = job.tape, job.x
    for axis, scale in enumerate(job.op.upsample.scale, start=2):
        shape = views.resized(dy, axis, dy.shape[axis] // scale)
        out = job.out if axis == dy.ndim - 1 else tape.scratch_like(dy, shape)
        cells, phases = _by_phase(out, dy, axis)
        tape.add(np.add.reduce, phases, 1, out=cells)
        if job.op.upsample.mode == "bilinear":
            _hand_to_neighbours(tape, phases, cells)
        dy = out


def _by_phase(small: Array, large: Array, axis: int) -> tuple[Array, Array]:
    """The two as cells[i, …] and phases[i, p, …]."""
    cells = np.moveaxis(small, axis, 0)
    phases = np.moveaxis(large, axis, 0).reshape((len(cells), -1, *cells.shape[1:]), copy=False)
    return cells, phases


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
