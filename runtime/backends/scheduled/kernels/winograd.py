"""Winograd convolution: Y = Aᵀ [ Σ over channels of U ⊙ (Bᵀ·d·B) ] A, for each tile d of the image.

`compiler/schedule/winograd.py` derives the matrices, and U = G·g·Gᵀ is packed beforehand. A tile
here is a patch of cells, not a group of samples. Every step is a matrix product on strided views,
so no tile is ever copied out: first down the rows, where a whole row of the image is one long
vector, and then across.
"""

from dataclasses import dataclass, replace
from math import ceil, prod

import numpy as np
from numpy.typing import ArrayLike

from dlfc.compiler.ops import WindowAxis
from dlfc.compiler.schedule.winograd import Transforms, bias_position, transforms
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.scheduled.kernels import views
from dlfc.runtime.backends.scheduled.kernels.job import Job
from dlfc.runtime.backends.scheduled.kernels.product import multiply
from dlfc.runtime.backends.scheduled.tape import Tape


@dataclass(frozen=True)
class _Axis:
    """How the tiles lie along one axis of a piece, and the matrix that takes each to its points."""

    matrices: Transforms
    to_points: Array
    tile: int  # outputs in each tile
    count: int  # of tiles
    start: int  # the first tile's first cell

    @property
    def points(self) -> int:
        return len(self.to_points)

    @property
    def window(self) -> WindowAxis:
        return WindowAxis(kernel=self.to_points.shape[1], stride=self.tile)

    @property
    def cells(self) -> range:
        return range(self.start, self.start + self.window.covered(self.count))

    @property
    def to_outputs(self) -> Array:
        return _array(self.matrices.outputs)

    def backwards(self) -> "_Axis":
        """For gradients at the outputs, which reach the points by A and have no padding."""
        return replace(self, to_points=_array(self.to_outputs.T), start=0)


def _axes(job: Job) -> tuple[_Axis, _Axis]:
    """Down, and then across."""
    down, across = views.two_axes(job.op.window)
    tile_height, tile_width, *_ = (*job.kernel.tile, 1)
    columns = range(views.as_image(job.out).shape[3])
    return _axis(down, tile_height, job.rows), _axis(across, tile_width, columns)


def _axis(dim: WindowAxis, tile: int, outputs: range) -> _Axis:
    matrices = transforms(tile, dim.kernel)
    count, start = ceil(len(outputs) / tile), outputs.start - dim.before
    return _Axis(matrices, _array(matrices.inputs), tile, count, start)


def _array(matrix: ArrayLike) -> Array:
    return np.array(matrix, np.float32, order="C")


def winograd(job: Job) -> Array:
    tape, x, filters = job.tape, views.channels_last(job.x), job.out.shape[1]
    down, across = _axes(job)
    spots = (down.points, across.points, len(x), down.count, across.count)

    # Each of the four results is dead when the next but one is written, so two areas hold them all.
    largest = prod(spots) * max(x.shape[3], filters)
    first, second = tape.scratch(largest), tape.scratch(largest)
    inputs = _at_points(tape, x, down, across, first, second)

    products = _part_of(first, *spots, filters)
    multiply(tape, _stacked(inputs), job.operands[0], _stacked(products), job.first_channel)
    if job.bias is not None:
        spot = products[bias_position(down.points), bias_position(across.points)]
        tape.add(np.add, spot, tape.broadcast(job.bias.ravel(), spot), spot)
        job.bias = None
    return _at_outputs(job, products, down, across, second, first)


def winograd_weight_gradient(job: Job) -> Array:
    """dW = Gᵀ [ Σ over tiles of (A·dy·Aᵀ) ⊙ (Bᵀ·d·B) ] G, as filters × taps × channels."""
    tape, x, dy = job.tape, views.channels_last(job.x), views.channels_last(job.out)
    channels, filters = x.shape[3], dy.shape[3]
    down, across = _axes(job)
    points = down.points * across.points
    cells = points * len(x) * down.count * across.count
    spare = tape.scratch(max(cells * max(channels, filters), points * filters * channels))
    inputs = _at_points(tape, x, down, across, spare, tape.scratch(cells * channels))
    area = tape.scratch(cells * filters)
    gradients = _at_points(tape, dy, down.backwards(), across.backwards(), spare, area)

    products = _part_of(spare, points, filters, channels)
    tape.add(np.matmul, _stacked(gradients).mT, _stacked(inputs), products)
    to_taps = _array(np.kron(down.matrices.filter, across.matrices.filter).T)
    result = tape.scratch(len(to_taps), filters * channels)
    tape.add(np.matmul, to_taps, products.reshape(points, -1), result)
    return result.reshape(-1, filters, channels).swapaxes(0, 1)


def _at_points(
    tape: Tape, x: Array, down: _Axis, across: _Axis, spare: Array, area: Array
) -> Array:
    """Bᵀ·d·B, in `area`: point row × point column × N × tile row × tile column × C."""
    samples, channels = len(x), x.shape[3]
    rows = _part_of(spare, samples, down.count, down.points, len(across.cells), channels)
    _transform_rows(tape, x, down, across, rows)
    result = _part_of(area, down.points, across.points, samples, down.count, across.count, channels)
    by_tile = views.sliding(rows, 3, across.count, across.window)
    tape.add(np.matmul, across.to_points, by_tile, _tiles_outside(result))
    return result


def _at_outputs(
    job: Job, products: Array, down: _Axis, across: _Axis, spare: Array, area: Array
) -> Array:
    """Aᵀ·m·A for each tile. It goes straight to `out`, or to `area` if the last tiles overhang."""
    cells = views.channels_last(job.out)
    samples, height, width, filters = cells.shape
    rows = _part_of(spare, samples, down.count, down.points, across.count, across.tile, filters)
    job.tape.add(np.matmul, across.to_outputs, _tiles_outside(products), rows)
    rows = rows.reshape(samples, down.count, down.points, -1)[..., : width * filters]
    shape = (samples, down.count, down.tile, width * filters)
    in_place = views.viewed(cells, shape) if height == down.count * down.tile else None
    result = _part_of(area, *shape) if in_place is None else in_place
    job.tape.add(np.matmul, down.to_outputs, rows, result)
    if in_place is not None:
        return job.out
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

    taps = down.window.kernel
    starts = range(-to_rows.start, len(down.cells), down.tile)[: down.count]  # as rows of `real`
    whole = [i for i, start in enumerate(starts) if 0 <= start <= real.shape[1] - taps]
    if whole:
        windows = views.sliding(real[:, starts[whole[0]] :], 1, len(whole), down.window)
        tape.add(np.matmul, down.to_points, windows, out[:, whole[0] : whole[-1] + 1])
    for index in sorted(set(range(down.count)).difference(whole)):
        used, present = views.inside(range(starts[index], starts[index] + taps), real.shape[1])
        tape.add(np.matmul, down.to_points[:, used].copy(), real[:, present], out[:, index])


def _part_of(area: Array, *shape: int) -> Array:
    return area[: prod(shape)].reshape(shape)


def _tiles_outside(by_point: Array) -> Array:
    """From point row × point column × N × tile row × tile column × C, the order for the big
    product, to one in which each (point column × C) is a matrix."""
    return by_point.transpose(2, 3, 0, 4, 1, 5)


def _stacked(by_point: Array) -> Array:
    """points × tiles × C: a matrix for each point."""
    return by_point.reshape(by_point.shape[0] * by_point.shape[1], -1, by_point.shape[-1])
