"""Transposed convolution: one product gives every input cell's stamp, which is added into place."""

from math import prod

import numpy as np

from dlfc.compiler.ops import Slide
from dlfc.runtime.arrays import Array
from dlfc.runtime.scheduled.kernels import views
from dlfc.runtime.scheduled.kernels.job import Job
from dlfc.runtime.scheduled.kernels.product import by_group, multiply


def scatter(job: Job) -> Array:
    tape, groups = job.tape, job.op.groups
    down, across = views.two_axes(job.op.window)
    whole, cells = views.channels_last(job.x), views.channels_last(job.out)
    out = cells.reshape((*cells.shape[:3], groups, -1), copy=False)
    rows = _stamping(down, job.rows, whole.shape[1])
    x = whole[:, views.every(rows)]
    overlapping = any(a != Slide(a.kernel, stride=a.kernel) for a in (down, across))
    if overlapping or any(job.op.output_padding):
        tape.fill(out, 0)
    if not rows:
        return job.out

    count = prod(x.shape[:3])
    stamps = tape.scratch(groups, *x.shape[:3], down.kernel, across.kernel, out.shape[-1])
    matrix = by_group(views.readable(tape, x, (count, x.shape[3])), groups)
    multiply(tape, matrix, job.operands[0], stamps.reshape(groups, count, -1))
    stamps = np.moveaxis(stamps, 0, -2)
    for i, j in np.ndindex(down.kernel, across.kernel):
        from_rows, to_rows = views.landing(down, i, rows, job.rows)
        from_columns, to_columns = views.landing(across, j, range(x.shape[2]), range(out.shape[2]))
        target, stamp = out[:, to_rows, to_columns], stamps[:, from_rows, from_columns, i, j]
        if overlapping:
            tape.add(np.add, target, stamp, target)
        else:
            tape.add(np.copyto, target, stamp)
    return job.out


def _stamping(slide: Slide, outputs: range, size: int) -> range:
    """The input rows whose stamps touch these output rows."""
    first = -((slide.extent - 1 - outputs.start - slide.before) // slide.stride)
    last = (outputs[-1] + slide.before) // slide.stride
    return range(max(first, 0), min(last + 1, size))
