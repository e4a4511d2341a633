"""Tokens and their places: masks, tables, positions and rotations."""

import numpy as np

from dlfc.compiler import ops
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.plain.sequence_kernels import rotary_angles
from dlfc.runtime.backends.scheduled.kernels.job import Job, direct


@direct(ops.Mask)
def mask(job: Job) -> None:
    tape, real = job.tape, job.tape.scratch(*job.x.shape, dtype=bool)
    tape.add(np.not_equal, job.x, ops.PADDING, real)
    tape.add(np.copyto, job.out[..., 0], real)
    if job.op.last:  # a real step is the last if the next is not real
        tape.add(np.greater, real[:, :-1], real[:, 1:], job.out[:, :-1, 0])


@direct(ops.Embedding)
def embedding(job: Job) -> Array:
    """The ids have been checked. In any mode but "wrap" or "clip", `take` allocates a copy."""
    out = job.out if job.out.flags.c_contiguous else job.tape.scratch(*job.out.shape)
    job.tape.add(job.operands[0].take, job.x, 0, out, "wrap")
    return out


@direct(ops.AddPositions)
def add_positions(job: Job) -> None:
    job.tape.add(np.add, job.x, job.operands[0][: job.x.shape[1]], job.out)


@direct(ops.Rotary)
def rotary(job: Job) -> None:
    """(a, b) → (a, b)·cos + (−b, a)·sin"""
    tape, op, (samples, steps, _) = job.tape, job.op, job.x.shape
    half = op.head_size // 2
    pair_axis, head = (-1, (half, 2)) if op.interleaved else (-2, (2, half))
    x, out = (each.reshape((samples, steps, -1, *head), copy=False) for each in (job.x, job.out))
    angles = rotary_angles(op, steps)[:, np.newaxis]
    cos = np.stack([np.cos(angles), np.cos(angles)], pair_axis)
    sin = np.stack([-np.sin(angles), np.sin(angles)], pair_axis)
    swapped = tape.scratch(*x.shape)
    for target, source in zip(_pair(swapped, pair_axis), _pair(x, pair_axis)[::-1], strict=True):
        tape.add(np.copyto, target, source)
    tape.add(np.multiply, swapped, tape.broadcast(sin, swapped), swapped)
    tape.add(np.multiply, x, tape.broadcast(cos, out), out)
    tape.add(np.add, out, swapped, out)


def _pair(x: Array, axis: int) -> Array:
    """The first of every pair, and the second."""
    return np.moveaxis(x, axis, 0)
