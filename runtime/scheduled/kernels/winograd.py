"""Winograd convolution: Y = Aᵀ [ Σ over channels of U ⊙ (Bᵀ·d·B) ] A, for each tile d of the image.

`compiler/schedule/winograd.py` derives the matrices. Every step is a matrix product on strided
views, so no tile is ever copied out: first down the rows, where a whole row of the image is one
long vector, and then across.
"""

from math import ceil, prod

import numpy as np

from dlfc.compiler.ops import Slide
from dlfc.compiler.schedule.winograd import bias_position, transforms
from dlfc.runtime.arrays import Array
from dlfc.runtime.scheduled.kernels import views
from dlfc.runtime.scheduled.kernels.job import Job
from dlfc.runtime.scheduled.kernels.product import multiply
from dlfc.runtime.scheduled.tape import Tape


class _Axis:
    """How the tiles lie along one axis of a piece."""

    def __init__(self, slide: Slide, tile: int, outputs: range) -> None:
        matrices = transforms(tile, slide.kernel)
        self.input_transform = np.array(matrices.inputs, np.float32)
        self.output_transform = np.array(matrices.outputs, np.float32)
        self.tile, self.points = tile, len(matrices.inputs)
        self.count = ceil(len(outputs) / tile)
        self.window = Slide(kernel=self.points, stride=tile)
        start = outputs.start - slide.before
        self.cells = range(start, start + self.window.covered(self.count))


def winograd(job: Job) -> Array:
    tape, cells = job.tape, views.channels_last(job.out)
    samples, height, width, filters = cells.shape
    slides, tile = views.two_axes(job.op.window), (*job.kernel.tile, 1)
    down, across = _Axis(slides[0], tile[0], job.rows), _Axis(slides[1], tile[1], range(width))
    points, tiles = (down.points, across.points), (samples, down.count, across.count)

    # Each of the four results is dead when the next but one is written, so two areas hold them all.
    x = views.channels_last(job.x)
    largest = prod([*points, *tiles, max(x.shape[3], filters)])
    first, second = tape.scratch(largest), tape.scratch(largest)

    rows = _part_of(first, samples, down.count, down.points, len(across.cells), x.shape[3])
    _transform_rows(tape, x, down, across, rows)
    inputs = _part_of(second, *points, *tiles, x.shape[3])
    by_tile = views.sliding(rows, 3, across.count, across.window)
    tape.add(np.matmul, across.input_transform, by_tile, _tiles_outside(inputs))

    products = _part_of(first, *points, *tiles, filters)
    multiply(tape, _stacked(inputs), job.operands[0], _stacked(products), job.first_channel)
    if job.bias is not None:
        spot = products[bias_position(down.points), bias_position(across.points)]
        tape.add(np.add, spot, tape.spread(job.bias.ravel(), spot), spot)
        job.bias = None

    columns = _part_of(second, samples, down.count, down.points, across.count, across.tile, filters)
    tape.add(np.matmul, across.output_transform, _tiles_outside(products), columns)
    columns = columns.reshape(samples, down.count, down.points, -1)[..., : width * filters]
    shape = (samples, down.count, down.tile, width * filters)
    fits = height == down.count * down.tile
    result = views.viewed(cells, shape) if fits else None
    if result is not None:
        tape.add(np.matmul, down.output_transform, columns, result)
        return job.out
    result = _part_of(first, *shape)
    tape.add(np.matmul, down.output_transform, columns, result)
    return views.like_out(result.reshape(samples, -1, width, filters)[:, :height], job.out)


def _transform_rows(tape: Tape, x: Array, down: _Axis, across: _Axis, rows: Array) -> None:
    """Bᵀ·d. Padding is never written out above or below: zero rows add nothing, so a tile at the
    edge just uses fewer columns of Bᵀ."""
    to_columns, from_columns = views.inside(across.cells, x.shape[2])
    to_rows, from_rows = views.inside(down.cells, x.shape[1])
    real = x[:, from_rows, from_columns]
    views.zero_around(tape, rows, 3, to_columns)
    out = rows[:, :, :, to_columns]
    if not real.size:
        tape.fill(out, 0)
        return
    length = real.shape[2] * real.shape[3]
    real = views.readable(tape, real, (*real.shape[:2], length))
    out = out.reshape((*out.shape[:3], length), copy=False)

    starts = range(-to_rows.start, len(down.cells), down.tile)[: down.count]  # as rows of `real`
    whole = [i for i, start in enumerate(starts) if 0 <= start <= real.shape[1] - down.points]
    if whole:
        windows = views.sliding(real[:, starts[whole[0]] :], 1, len(whole), down.window)
        tape.add(np.matmul, down.input_transform, windows, out[:, whole[0] : whole[-1] + 1])
    for index in sorted(set(range(down.count)).difference(whole)):
        used, present = views.inside(
            range(starts[index], starts[index] + down.points), real.shape[1]
        )
        tape.add(np.matmul, down.input_transform[:, used].copy(), real[:, present], out[:, index])


def _part_of(area: Array, *shape: int) -> Array:
    return area[: prod(shape)].reshape(shape)


def _tiles_outside(by_point: Array) -> Array:
    """From point row × point column × N × tile row × tile column × C, the order for the big
    product, to one in which each (point column × C) is a matrix."""
    return by_point.transpose(2, 3, 0, 4, 1, 5)


def _stacked(by_point: Array) -> Array:
    return by_point.reshape(by_point.shape[0] * by_point.shape[1], -1, by_point.shape[-1])
