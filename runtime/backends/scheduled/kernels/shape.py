"""Ops that copy cells from place to place."""

from dlfc.compiler import ops
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.plain import KERNELS
from dlfc.runtime.backends.scheduled.kernels import views
from dlfc.runtime.backends.scheduled.kernels.job import Job, direct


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
