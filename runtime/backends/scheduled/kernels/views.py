"""Seeing an array as a matrix or as windows, without moving it if that can be helped."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from dlfc.compiler.ir import Shape
from dlfc.compiler.ops import Window, WindowAxis
from dlfc.compiler.schedule.plan import Piece
from dlfc.runtime.backends.arrays import Array, along
from dlfc.runtime.backends.scheduled.tape import Tape


def part_of(value: np.ndarray, piece: Piece) -> np.ndarray:
    """A piece's rows and channels. An axis of size 1 is one that broadcasts, and stays whole."""
    for axis, cells in ((piece.feature_axis, piece.channels), (piece.row_axis, piece.rows)):
        if cells and value.shape[axis + 1] > 1:
            value = value[along(axis + 1, every(cells))]
    return value


def resized(x: Array, axis: int, size: int) -> Shape:
    """The shape of `x`, with another size for one axis."""
    return (*x.shape[:axis], size, *x.shape[axis + 1 :])


def as_image(x: Array) -> Array:
    """A signal, N×C×L, is an image one column wide."""
    return x if x.ndim == 4 else x[..., np.newaxis]


def two_axes(window: Window) -> tuple[WindowAxis, WindowAxis]:
    """Down and across, as for `as_image`."""
    return window.axes[0], window.axes[1] if len(window.axes) == 2 else WindowAxis(kernel=1)


def covers_once(dim: WindowAxis) -> bool:
    """Whether each window begins where the one before ends, with no padding and no holes."""
    return dim == WindowAxis(dim.kernel, stride=dim.kernel)


def channels_last(x: Array) -> Array:
    """N×C×H×W as N×H×W×C."""
    return as_image(x).transpose(0, 2, 3, 1)


def like_out(cells: Array, out: Array) -> Array:
    """The reverse of `channels_last`."""
    image = cells.transpose(0, 3, 1, 2)
    return image if out.ndim == 4 else image[..., 0]


def viewed(x: Array, shape: Shape) -> Array | None:
    """`x` under another shape, with its last axis contiguous for BLAS, if that takes no copy."""
    try:
        view = x.reshape(shape, copy=False)
    except ValueError:
        return None
    return view if view.strides[-1] == view.itemsize or view.shape[-1] == 1 else None


def readable(tape: Tape, x: Array, shape: Shape) -> Array:
    """`x` under another shape, copied first if it must be."""
    view = viewed(x, shape)
    if view is not None:
        return view
    gathered = tape.scratch(*x.shape, dtype=x.dtype)
    tape.copy(gathered, x)
    return gathered.reshape(shape)


def writable(tape: Tape, out: Array, shape: Shape) -> tuple[Array, Array]:
    """Somewhere to write a result under another shape, and the same memory under its own."""
    view = viewed(out, shape)
    if view is not None:
        return view, out
    spare = tape.scratch(*out.shape, dtype=out.dtype)
    return spare.reshape(shape), spare


def writable_cells(tape: Tape, out: Array, shape: Shape) -> tuple[Array, Array]:
    """The same, where `shape` groups the axes of `channels_last(out)`."""
    cells = channels_last(out)
    target, written = writable(tape, cells, shape)
    return target, out if written is cells else like_out(written, out)


def every(cells: range) -> slice:
    """Indexing with a range would copy, where a slice gives a view."""
    return slice(cells.start, cells.stop, cells.step)


def reach(dim: WindowAxis, outputs: range) -> range:
    """The input cells that these outputs read. Those outside the input are padding."""
    start = outputs.start * dim.stride - dim.before
    return range(start, start + dim.covered(len(outputs)))


def inside(cells: range, size: int) -> tuple[slice, slice]:
    """Which of some evenly spaced cells exist: their positions among `cells`, and in the axis."""
    # Cell i is start + i·step, and exists for ⌈−start / step⌉ ≤ i < ⌈(size − start) / step⌉.
    first = min(max(0, -(cells.start // cells.step)), len(cells))
    end = max(first, min(len(cells), -((cells.start - size) // cells.step)))
    return slice(first, end), every(cells[first:end]) if first < end else slice(0, 0)


def landing(dim: WindowAxis, tap: int, windows: range, cells: range) -> tuple[slice, slice]:
    """Window i puts this tap on cell i·stride − before + tap·dilation. Which of the windows meet
    one of the cells, and which cells those are."""
    start = windows.start * dim.stride - dim.before + tap * dim.dilation - cells.start
    return inside(range(start, start + len(windows) * dim.stride, dim.stride), len(cells))


def padded_part(tape: Tape, x: Array, rows: range, columns: range) -> Array:
    """These rows and columns of an image, with zeros where they lie outside it."""
    real = x[:, :, inside(rows, x.shape[2])[1], inside(columns, x.shape[3])[1]]
    if real.shape[2:] == (len(rows), len(columns)):
        return real
    part = tape.scratch_like(x, (*x.shape[:2], len(rows), len(columns)))
    copy_padded(tape, part, x, rows, columns)
    return part


def copy_padded(tape: Tape, out: Array, x: Array, rows: range, columns: range) -> None:
    """`padded_part`, into a given place."""
    to_rows, from_rows = inside(rows, x.shape[2])
    to_columns, from_columns = inside(columns, x.shape[3])
    zero_around(tape, out, 2, to_rows)
    zero_around(tape, out[:, :, to_rows], 3, to_columns)
    tape.copy(out[:, :, to_rows, to_columns], x[:, :, from_rows, from_columns])


def zero_around(tape: Tape, array: Array, axis: int, kept: slice) -> None:
    lined_up = np.moveaxis(array, axis, 0)
    tape.fill(lined_up[: kept.start], 0)
    tape.fill(lined_up[kept.stop :], 0)


def sliding(x: Array, axis: int, count: int, dim: WindowAxis) -> Array:
    """Replace an axis by two: `count` positions of a window, and the taps of each."""
    assert dim.covered(count) <= x.shape[axis]  # as_strided would read on regardless
    step = x.strides[axis]
    return as_strided(
        x,
        (*x.shape[:axis], count, dim.kernel, *x.shape[axis + 1 :]),
        (*x.strides[:axis], step * dim.stride, step * dim.dilation, *x.strides[axis + 1 :]),
    )
