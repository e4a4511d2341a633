"""Tokens and their places: masks, tables, positions and rotations."""

import numpy as np

from dlfc.compiler import ops
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.plain.sequence_kernels import in_pairs, pair_axis, rotary_factors
from dlfc.runtime.backends.scheduled.kernels.job import Job, direct
from dlfc.runtime.backends.scheduled.tape import Tape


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
    x, out = in_pairs(job.op, job.x), in_pairs(job.op, job.out)
    factors = rotary_factors(job.op, np.arange(x.shape[1]))
    cos, sin = (job.tape.broadcast(in_pairs(job.op, each), out) for each in factors)
    _turn(job.tape, pair_axis(job.op), out, x, cos, sin)


@direct(ops.Rotate)
def rotate(job: Job) -> None:
    op, arrays = job.op.rotary, (job.out, job.x, *np.split(job.operands[0], 2, -1))
    _turn(job.tape, pair_axis(op), *(in_pairs(op, each) for each in arrays))


def _turn(tape: Tape, axis: int, out: Array, x: Array, cos: Array, sin: Array) -> None:
    """(a, b) → (a, b)·(cos, cos) + (b, a)·(−sin, sin), where the pairs lie along the axis."""
    swapped = tape.scratch(*x.shape)
    pairs = zip(np.moveaxis(swapped, axis, 0), np.moveaxis(x, axis, 0)[::-1], strict=True)
    for target, source in pairs:
        tape.add(np.copyto, target, source)
    tape.add(np.multiply, swapped, sin, swapped)
    tape.add(np.multiply, x, cos, out)
    tape.add(np.add, out, swapped, out)


@direct(ops.Append)
def append(job: Job) -> None:
    """The memory plan has put the result where the cache lies, so only the new steps are copied."""
    for cache, x, positions in zip(job.out, *job.operands, strict=True):
        job.tape.add(cache.__setitem__, positions, x)
