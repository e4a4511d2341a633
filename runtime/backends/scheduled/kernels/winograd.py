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
from dlfc.compiler.schedule.winograd import Transforms, bias_position, is_only_down, transforms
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
    if is_only_down(job.kernel.tile, job.op.window.kernel, job.op.groups):
        return _down_the_rows(job)
    tape, x, filters = job.tape, views.channels_last(job.x), job.out.shape[1]
    down, across = _axes(job)
    spots = (down.points, across.points, len(x), down.count, across.count)

    # Each of the four results is dead when the next but one is written, so two areas hold them all.
    largest = prod(spots) * max(x.shape[3], filters)
    first, second = tape.scratch(largest), tape.scratch(largest)
    inputs = _at_points(tape, x, down, across, first, second)

    products = _part_of(first, *spots, filters)
    _at_each_point(job, _stacked(inputs), _stacked(products))
    _add_bias(job, products[bias_position(down.points), bias_position(across.points)])
    rows = _part_of(second, len(x), down.count, down.points, across.count, across.tile, filters)
    tape.add(np.matmul, across.to_outputs, _tiles_outside(products), rows)
    return _at_outputs(job, rows.reshape(*rows.shape[:3], -1), down, first)


def _at_each_point(job: Job, inputs: Array, products: Array) -> None:
    """Each is points × tiles × channels, and each group has a product of its own."""
    if job.op.groups == 1:
        multiply(job.tape, inputs, job.operands[0], products, job.first_channel)
        return
    arrays = (inputs, job.operands[0], products)
    by_group = (each.reshape(*each.shape[:2], job.op.groups, -1).swapaxes(1, 2) for each in arrays)
    job.tape.add(np.matmul, *by_group)


def _add_bias(job: Job, point: Array) -> None:
    if job.bias is not None:
        job.tape.add(np.add, point, job.tape.broadcast(job.bias.ravel(), point), point)
        job.bias = None


def _down_the_rows(job: Job) -> Array:
    """At each point there remains a convolution across. All the padded rows lie end to end for it,
    and the few windows that span two rows are computed and never read."""
    tape, x, filters = job.tape, views.channels_last(job.x), job.out.shape[1]
    (samples, *_, channels), across = x.shape, views.two_axes(job.op.window)[1]
    down = _axis(job.op.window.axes[0], job.kernel.tile[0], job.rows)
    columns = views.reach(across, range(views.as_image(job.out).shape[3]))
    cells = samples * down.count * len(columns)
    windows = cells + -cells % across.kernel

    def by_row(by_point: Array) -> Array:
        """N × tile row × point × column × C"""
        shape = (down.points, samples, down.count, len(columns), -1)
        return np.moveaxis(by_point[:, :cells].reshape(shape, copy=False), 0, 2)

    spare = tape.scratch(down.points * across.covered(windows) * max(channels, filters))
    inputs = _part_of(spare, down.points, across.covered(windows), channels)
    products = tape.scratch(down.points, windows, filters)
    tape.fill(inputs[:, cells:], 0)
    _transform_rows(tape, x, down, columns, by_row(inputs))
    (_matrix_across if job.op.groups == 1 else _depthwise_across)(job, inputs, products)
    _add_bias(job, products[bias_position(down.points)])
    rows = by_row(products)
    return _at_outputs(job, rows.reshape((*rows.shape[:3], -1), copy=False), down, spare)


def _matrix_across(job: Job, inputs: Array, products: Array) -> None:
    """BLAS takes no rows that overlap. With k taps, every kth window abuts the next, so they are
    a matrix as they lie, and k products cover them all."""
    taps, (points, windows, _) = prod(job.op.window.kernel[1:]), products.shape
    for first in range(taps):
        rows = inputs[:, first : first + windows].reshape((points, windows // taps, -1), copy=False)
        multiply(job.tape, rows, job.operands[0], products[:, first::taps], job.first_channel)


def _depthwise_across(job: Job, inputs: Array, products: Array) -> None:
    """As in `convolution.depthwise`, on runs of one padded row."""
    across, (points, _, channels) = job.op.window.axes[1], products.shape
    run = across.covered(job.out.shape[3])
    cells = products.shape[1] // run * run
    shifted = views.sliding(inputs, 1, cells, across).swapaxes(1, 2)
    windows = shifted.reshape((points, across.kernel, -1, run * channels), copy=False)
    weights = job.operands[0].reshape(points, across.kernel, 1, channels)
    along_row = job.tape.repeated(weights, (points, across.kernel, run, channels))
    out = products[:, :cells].reshape((points, -1, run * channels), copy=False)
    # p: point, j: tap, h: tile row of a sample, x: the cells of a row with their channels
    job.tape.add(
        np.einsum, "pjhx,pjx->phx", windows, along_row.reshape(*weights.shape[:2], -1), out=out
    )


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
    _transform_rows(tape, x, down, across.cells, rows)
    result = _part_of(area, down.points, across.points, samples, down.count, across.count, channels)
    by_tile = views.sliding(rows, 3, across.count, across.window)
    tape.add(np.matmul, across.to_points, by_tile, _tiles_outside(result))
    return result


def _at_outputs(job: Job, rows: Array, down: _Axis, area: Array) -> Array:
    """Aᵀ down the rows. It goes straight to `out`, or to `area` if the last tiles overhang."""
    cells = views.channels_last(job.out)
    samples, height, width, filters = cells.shape
    rows = rows[..., : width * filters]
    shape = (samples, down.count, down.tile, width * filters)
    in_place = views.viewed(cells, shape) if height == down.count * down.tile else None
    result = _part_of(area, *shape) if in_place is None else in_place
    job.tape.add(np.matmul, down.to_outputs, rows, result)
    if in_place is not None:
        return job.out
    return views.like_out(result.reshape(samples, -1, width, filters)[:, :height], job.out)


def _transform_rows(tape: Tape, x: Array, down: _Axis, columns: range, rows: Array) -> None:
    """Bᵀ·d. Padding is never written out above or below: zero rows add nothing, so a tile at the
    edge just uses fewer columns of Bᵀ."""
    to_columns, from_columns = views.inside(columns, x.shape[2])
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
