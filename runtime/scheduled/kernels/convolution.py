"""Convolutions that gather their windows: im2col, depthwise, and with the batch innermost."""

from math import prod

import numpy as np

from dlfc.runtime.arrays import Array
from dlfc.runtime.scheduled.kernels import views
from dlfc.runtime.scheduled.kernels.job import Job
from dlfc.runtime.scheduled.kernels.product import multiply_into_cells


def _padded_input(job: Job) -> Array:
    down, across = views.two_axes(job.op.window)
    columns = range(views.as_image(job.out).shape[3])
    rows, columns = views.reach(down, job.rows), views.reach(across, columns)
    return views.padded_part(job.tape, views.as_image(job.x), rows, columns)


def _windows(job: Job) -> Array:
    """A view, N × rows × columns × kernel rows × kernel columns × channels."""
    down, across = views.two_axes(job.op.window)
    _, height, width, _ = views.channels_last(job.out).shape
    by_column = views.sliding(views.channels_last(_padded_input(job)), 2, width, across)
    return views.sliding(by_column, 1, height, down).transpose(0, 1, 3, 2, 4, 5)


def im2col(job: Job) -> Array:
    """Copy each window into a row. The convolution is then one matrix product for each group."""
    windows = _windows(job)
    grouped = windows.reshape((*windows.shape[:5], job.op.groups, -1), copy=False)
    grouped = np.moveaxis(grouped, 5, 0)
    rows = job.tape.scratch(*grouped.shape)
    job.tape.add(np.copyto, rows, grouped)
    return multiply_into_cells(job, rows.reshape(job.op.groups, prod(windows.shape[:3]), -1))


def depthwise(job: Job) -> Array:
    """y[i, j, c] = Σ over taps of W[tap, c] · x[i + tap, j + tap, c].

    With the weights repeated along the row, NumPy's innermost loop runs over a whole row of cells
    and not over one cell's channels.
    """
    windows, cells = _windows(job), views.channels_last(job.out)
    weights = job.operands[0].reshape(*windows.shape[3:5], 1, -1)
    along_row = job.tape.repeated(weights, (*windows.shape[3:5], *cells.shape[2:]))
    job.tape.add(np.einsum, "nhwijc,ijwc->nhwc", windows, along_row, out=cells)
    return job.out


def batch_last(job: Job) -> Array:
    """With memory ordered H, W, C, N, each cell is W[filters, window] @ x[window, samples].

    Only the kernel's rows are copied out. The windows of neighbouring cells then overlap in memory,
    and each is a matrix as it lies.
    """
    down, across = views.two_axes(job.op.window)
    out = views.as_image(job.out).transpose(2, 3, 1, 0)
    height, width, filters, samples = out.shape
    x = _padded_input(job).transpose(2, 3, 1, 0)
    strips = views.sliding(x, 0, height, down).transpose(0, 2, 1, 3, 4)
    gathered = job.tape.scratch(*strips.shape)
    job.tape.add(np.copyto, gathered, strips)
    windows = views.sliding(gathered, 1, width, across)
    matrices = views.readable(job.tape, windows, (height, width, prod(windows.shape[2:5]), samples))
    job.tape.add(np.matmul, job.operands[0].reshape(filters, -1), matrices, out)
    return job.out
