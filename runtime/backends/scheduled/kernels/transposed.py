"""Transposed convolution: one product gives every input cell's stamp, which is added into place."""

from collections.abc import Iterator
from math import prod

import numpy as np

from dlfc.compiler.ir import Shape
from dlfc.compiler.ops import WindowAxis
from dlfc.compiler.schedule.plan import Algorithm
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.scheduled.kernels import views
from dlfc.runtime.backends.scheduled.kernels.job import Job
from dlfc.runtime.backends.scheduled.kernels.product import by_group, multiply


def scatter(job: Job) -> Array:
    """y[i·stride − before + tap·dilation] += x[i] @ W[tap], with one call for each tap."""
    tape, groups = job.tape, job.op.groups
    down, across = views.two_axes(job.op.window)
    whole, cells = views.channels_last(job.x), views.channels_last(job.out)
    out = cells.reshape((*cells.shape[:3], groups, -1), copy=False)
    rows = _stamping(down, job.rows, whole.shape[1])
    x = whole[:, views.every(rows)]
    abutting = views.covers_once(down) and views.covers_once(across)
    if not abutting or any(job.op.output_padding):
        tape.fill(out, 0)
    if not rows:
        return job.out

    make = _batch_last_stamps if job.kernel.algorithm is Algorithm.BATCH_LAST else _stamps
    for i, stamps in enumerate(make(job, x, (down.kernel, across.kernel, out.shape[-1]))):
        from_rows, to_rows = views.landing(down, i, rows, job.rows)
        for j in range(across.kernel):
            columns = views.landing(across, j, range(x.shape[2]), range(out.shape[2]))
            target, stamp = out[:, to_rows, columns[1]], stamps[:, from_rows, columns[0], j]
            if abutting:
                tape.add(np.copyto, target, stamp)
            else:
                tape.add(np.add, target, stamp, target)
    return job.out


def _stamps(job: Job, x: Array, stamp: Shape) -> Iterator[Array]:
    """For each row of the kernel: N × rows × columns × kernel columns × groups × their filters."""
    groups, count = job.op.groups, prod(x.shape[:3])
    stamps = job.tape.scratch(groups, *x.shape[:3], *stamp)
    matrix = by_group(views.readable(job.tape, x, (count, x.shape[3])), groups)
    multiply(job.tape, matrix, job.operands[0], stamps.reshape(groups, count, -1))
    yield from stamps.transpose(4, 1, 2, 3, 5, 0, 6)


def _batch_last_stamps(job: Job, x: Array, stamp: Shape) -> Iterator[Array]:
    """The same, from W[stamp, channels] @ x[channels, samples] for each cell. Each kernel row
    is added into place before the next is made, while it is still in the cache."""
    samples, height, width, channels = x.shape
    stamps = job.tape.scratch(height, width, prod(stamp[1:]), samples)
    for weights in job.operands[0].reshape(stamp[0], -1, channels):
        job.tape.add(np.matmul, weights, np.moveaxis(x, 0, -1), stamps)
        yield np.moveaxis(stamps.reshape(height, width, stamp[1], 1, -1, samples), -1, 0)


def _stamping(dim: WindowAxis, outputs: range, size: int) -> range:
    """The input rows whose stamps touch these output rows: 0 ≤ row + before − i·stride < extent."""
    first = -((dim.extent - 1 - outputs.start - dim.before) // dim.stride)
    last = (outputs[-1] + dim.before) // dim.stride
    return range(max(first, 0), min(last + 1, size))
