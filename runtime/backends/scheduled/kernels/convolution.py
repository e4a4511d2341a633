"""Convolutions by im2col, depthwise and with the batch innermost, and transposed convolutions."""

from collections.abc import Iterator
from math import prod

import numpy as np

from dlfc.compiler.ir import Shape
from dlfc.compiler.ir.facts import Algorithm
from dlfc.compiler.ops import WindowAxis
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.scheduled.kernels import views
from dlfc.runtime.backends.scheduled.kernels.job import Job
from dlfc.runtime.backends.scheduled.kernels.product import by_group, multiply, multiply_into_cells
from dlfc.runtime.backends.scheduled.tape import Tape

LONGEST_OPAQUE_RUN = 64  # elements


def _padded_input(job: Job) -> Array:
    """The cells that the piece's windows read."""
    down, across = views.two_axes(job.op.window)
    columns = range(views.as_image(job.out).shape[3])
    rows, columns = views.reach(down, job.rows), views.reach(across, columns)
    return views.padded_part(job.tape, views.as_image(job.x), rows, columns)


def windows_of(job: Job) -> Array:
    """A view, N × rows × columns × kernel rows × kernel columns × channels."""
    down, across = views.two_axes(job.op.window)
    _, height, width, _ = views.channels_last(job.out).shape
    by_column = views.sliding(views.channels_last(_padded_input(job)), 2, width, across)
    return views.sliding(by_column, 1, height, down).transpose(0, 1, 3, 2, 4, 5)


def im2col(job: Job) -> Array:
    """Copy each window into a row. The convolution is then one matrix product for each group."""
    return multiply_into_cells(job, window_rows(job))


def window_rows(job: Job) -> Array:
    """groups × cells × (taps, channels of the group)"""
    windows = windows_of(job)
    grouped = windows.reshape((*windows.shape[:5], job.op.groups, -1), copy=False)
    grouped = np.moveaxis(grouped, 5, 0)
    rows = job.tape.scratch(*grouped.shape)
    _copy_windows(job.tape, rows, grouped)
    return rows.reshape(job.op.groups, prod(windows.shape[:3]), -1)


def _copy_windows(tape: Tape, rows: Array, windows: Array) -> None:
    """With three channels, a row of a window is a few numbers, and NumPy spends its time starting
    on each. Seen as one opaque element, it is a single step of a long loop."""
    run = prod(rows.shape[-2:])
    source = views.viewed(windows, (*windows.shape[:-2], run))
    if source is None or not 1 < run <= LONGEST_OPAQUE_RUN:
        tape.add(np.copyto, rows, windows)
        return
    opaque = np.dtype((np.void, run * rows.itemsize))
    target = rows.reshape(source.shape).view(opaque)
    for tap in range(rows.shape[-3]):
        tape.add(np.copyto, target[..., tap, 0], source.view(opaque)[..., tap, 0])


def depthwise(job: Job) -> Array:
    """y[i, j, c] = Σ over taps of W[tap, c] · x[i + tap, j + tap, c].

    With the weights repeated along the row, NumPy's innermost loop runs over a whole row of cells
    and not over one cell's channels.
    """
    tape, (down, across) = job.tape, views.two_axes(job.op.window)
    samples, height, width, channels = views.channels_last(job.out).shape
    by_column = _shifted_rows(job, width)
    windows = views.sliding(by_column, 1, height, down)
    weights = job.operands[0].reshape(down.kernel, across.kernel, 1, channels)
    along_row = tape.repeated(weights, (*weights.shape[:2], width, channels))
    out, written = views.writable_cells(tape, job.out, (samples, height, width * channels))
    by_tap = along_row.reshape(down.kernel, across.kernel, -1)
    # n: sample, h: row of the result, i and j: tap, x: the cells of a row with their channels
    tape.add(np.einsum, "nhijx,ijx->nhx", windows, by_tap, out=out)
    return written


def _shifted_rows(job: Job, width: int) -> Array:
    """N × input rows × kernel columns × (the cells that this column meets, with their channels)."""
    down, across = views.two_axes(job.op.window)
    if across.stride == 1:  # each is a part of the row as it lies
        padded = views.channels_last(_padded_input(job))
        columns = views.sliding(padded, 2, width, across).swapaxes(2, 3)
        return views.readable(job.tape, columns, (*columns.shape[:3], prod(columns.shape[3:])))
    x, rows = views.as_image(job.x), views.reach(down, job.rows)
    gathered = job.tape.scratch(across.kernel, len(x), len(rows), width, x.shape[1])
    for tap, part in enumerate(gathered):
        start = tap * across.dilation - across.before
        cells = range(start, start + width * across.stride, across.stride)
        views.copy_padded(job.tape, part.transpose(0, 3, 1, 2), x, rows, cells)
    return np.moveaxis(gathered.reshape(*gathered.shape[:3], -1), 0, 2)


def batch_last(job: Job) -> Array:
    """With memory ordered H, W, C, N, each cell is W[filters, window] @ x[window, samples]."""
    out = views.as_image(job.out).transpose(2, 3, 1, 0)
    job.tape.add(np.matmul, job.operands[0].reshape(out.shape[2], -1), window_matrices(job), out)
    return job.out


def window_matrices(job: Job) -> Array:
    """rows × columns × (kernel columns, kernel rows, channels) × samples

    Only the kernel's rows are copied out. The windows of neighbouring cells then overlap in memory,
    and each is a matrix as it lies.
    """
    down, across = views.two_axes(job.op.window)
    samples, _, height, width = views.as_image(job.out).shape
    x = _padded_input(job).transpose(2, 3, 1, 0)
    strips = views.sliding(x, 0, height, down).transpose(0, 2, 1, 3, 4)
    gathered = job.tape.scratch(*strips.shape)
    job.tape.add(np.copyto, gathered, strips)
    windows = views.sliding(gathered, 1, width, across)
    return views.readable(job.tape, windows, (height, width, prod(windows.shape[2:5]), samples))


def scatter(job: Job) -> Array:
    """A transposed convolution: y[i·stride − before + tap·dilation] += x[i] @ W[tap].

    One product gives every input cell's patch, and a call for each tap adds them into place.
    """
    tape, groups = job.tape, job.op.groups
    down, across = views.two_axes(job.op.window)
    whole, cells = views.channels_last(job.x), views.channels_last(job.out)
    out = cells.reshape((*cells.shape[:3], groups, -1), copy=False)
    rows = _contributing(down, job.rows, whole.shape[1])
    x = whole[:, views.every(rows)]
    abutting = views.covers_once(down) and views.covers_once(across)
    if not abutting or any(job.op.output_padding):
        tape.fill(out, 0)
    if not rows:
        return job.out

    make = _batch_last_patches if job.kernel.algorithm is Algorithm.BATCH_LAST else _patches
    for i, patches in enumerate(make(job, x, (down.kernel, across.kernel, out.shape[-1]))):
        from_rows, to_rows = views.landing(down, i, rows, job.rows)
        for j in range(across.kernel):
            columns = views.landing(across, j, range(x.shape[2]), range(out.shape[2]))
            target, patch = out[:, to_rows, columns[1]], patches[:, from_rows, columns[0], j]
            if abutting:
                tape.add(np.copyto, target, patch)
            else:
                tape.add(np.add, target, patch, target)
    return job.out


def _patches(job: Job, x: Array, patch: Shape) -> Iterator[Array]:
    """For each row of the kernel: N × rows × columns × kernel columns × groups × their filters."""
    groups, count = job.op.groups, prod(x.shape[:3])
    patches = job.tape.scratch(groups, *x.shape[:3], *patch)
    matrix = by_group(views.readable(job.tape, x, (count, x.shape[3])), groups)
    multiply(job.tape, matrix, job.operands[0], patches.reshape(groups, count, -1))
    yield from patches.transpose(4, 1, 2, 3, 5, 0, 6)


def _batch_last_patches(job: Job, x: Array, patch: Shape) -> Iterator[Array]:
    """The same, from W[patch, channels] @ x[channels, samples] for each cell. Each kernel row
    is added into place before the next is made, while it is still in the cache."""
    samples, height, width, channels = x.shape
    patches = job.tape.scratch(height, width, prod(patch[1:]), samples)
    for weights in job.operands[0].reshape(patch[0], -1, channels):
        job.tape.add(np.matmul, weights, np.moveaxis(x, 0, -1), patches)
        yield np.moveaxis(patches.reshape(height, width, patch[1], 1, -1, samples), -1, 0)


def _contributing(dim: WindowAxis, outputs: range, size: int) -> range:
    """The input rows that add to these output rows: 0 ≤ row + before − i·stride < extent."""
    first = -((dim.extent - 1 - outputs.start - dim.before) // dim.stride)
    last = (outputs[-1] + dim.before) // dim.stride
    return range(max(first, 0), min(last + 1, size))
