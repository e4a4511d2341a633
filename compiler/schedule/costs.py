"""The cost model: about how many nanoseconds a kernel takes on one piece of a step.

    time = NumPy calls + multiplications + weights fetched + elements moved + what leaves the cache

It looks at shapes alone. The constants are rough figures for a recent x86 core; only their ratios
matter, and only enough to rank the choices. A small whole number before a constant is about how
often the kernel, in `runtime/backends/scheduled/kernels/`, pays it.
"""

from dataclasses import dataclass
from math import ceil, prod
from typing import NamedTuple

from dlfc.compiler.ir import Layout, Op
from dlfc.compiler.ops import Conv, ConvTranspose, Linear, MaxPoolGradient, Pool
from dlfc.compiler.schedule.plan import Algorithm, Kernel, Target
from dlfc.compiler.schedule.winograd import point_counts
from dlfc.compiler.schedule.work import Work

CACHE = 2**20 // 4  # floats in a core's own cache
SHARED_CACHE = 8 * CACHE  # and in its part of the next one
STRAGGLING = 0.12  # the part of a share by which the last thread finishes after the others

# In nanoseconds:
CALL = 4_000  # one NumPy call, with its turn at Python's lock
MEETING = 100_000  # waking the other threads, and waiting for them
PASS = 0.08  # one element read and written, within the cache
RUN = 8.0  # starting on one contiguous run of elements
REPACK = 1.0  # one weight, moved to another place in another order
SPILL = 0.06  # more for each element that has left the core's cache, and again past the next


@dataclass(frozen=True)
class Rates:
    """The times that depend on the kind of BLAS."""

    multiply: float  # one multiply-accumulate
    fetch: float  # one weight brought from memory for a product
    product: float  # starting on one matrix of a stack
    transform: float  # one element through both halves of a Winograd transform


SMALL_PRODUCTS = Rates(multiply=0.010, fetch=0.10, product=25, transform=0.17)
PACKED_PRODUCTS = Rates(multiply=0.021, fetch=0.30, product=120, transform=0.40)


@dataclass(frozen=True)
class PieceSize:
    """How much of the first op's result one piece is."""

    samples: int
    rows: int
    columns: int
    channels: int

    @property
    def cells(self) -> int:
        return self.samples * self.rows * self.columns

    @property
    def elements(self) -> int:
        return self.cells * self.channels


class Estimate(NamedTuple):
    time: float
    scratch: int = 0  # the elements that a kernel works on besides its result


def turns(shares: int, threads: int) -> float:
    """How many shares' time the threads need: ⌈shares / threads⌉, and a wait for the last one."""
    return ceil(shares / threads) + (STRAGGLING if min(shares, threads) > 1 else 0)


def spill(elements: float) -> float:
    """What it costs that this many elements, all in use together, do not fit the caches."""
    return SPILL * (max(0, elements - CACHE) + max(0, elements - SHARED_CACHE))


def piece_cost(work: Work, kernel: Kernel, piece: PieceSize, target: Target) -> float:
    rates = SMALL_PRODUCTS if target.small_products else PACKED_PRODUCTS
    time, scratch = _first_op(work, kernel, piece, rates)
    if work.sums_batch and isinstance(work.op, Linear):
        weights = work.weight.size  # each piece adds to the subtotal of all of them
        time, scratch = time + 2 * CALL + 3 * weights * PASS, scratch + 2 * weights
    passes, written = work.passes + (3 if work.pool else 0), piece.elements
    if work.result.layout is Layout.BATCH_LAST:  # a run is then only as long as the tile
        time += passes * written / piece.samples * RUN / 4
    time += passes * (CALL + written * PASS) + passes * spill(written)
    return time + 2 * spill(scratch + written)


def packing_cost(work: Work, kernel: Kernel) -> float:
    """Paid at each call for weights that change, on one thread while the others wait."""
    if not work.trained or not isinstance(work.op, Conv):
        return 0
    moved = work.weight.size
    if kernel.algorithm is Algorithm.WINOGRAD:
        points = prod(point_counts(kernel.tile, work.op.window.kernel))
        moved += points * prod(work.weight.shape[:2])
    return REPACK * moved


def _first_op(work: Work, kernel: Kernel, piece: PieceSize, rates: Rates) -> Estimate:
    match kernel.algorithm, work.op:
        case Algorithm.GEMM, _:
            return Estimate(_product(work, piece, rates))
        case Algorithm.IM2COL, Conv() as conv:
            return _im2col(conv, work, piece, rates)
        case Algorithm.BATCH_LAST, Conv() as conv:
            return _batch_last(conv, work, piece, rates)
        case Algorithm.WINOGRAD, Conv() as conv:
            return _winograd(conv, work, kernel, piece, rates)
        case Algorithm.DEPTHWISE, Conv() as conv:
            taps = prod(conv.window.kernel)
            return Estimate(6 * CALL + 2 * taps * piece.elements * PASS, piece.elements)
        case _, ConvTranspose() as transposed:
            return _scatter(transposed, work, piece, rates)
    return Estimate(_calls(work.op) * (CALL + piece.elements * PASS))


def _calls(op: Op) -> int:
    """A pool goes along one axis at a time, and its gradient tap by tap."""
    if isinstance(op, MaxPoolGradient):
        return 3 * prod(op.window.kernel)
    return sum(op.window.kernel) if isinstance(op, Pool) else 1


def _fetching(weights: int, rates: Rates) -> float:
    """Weights that fit the cache are mostly still there from the piece before."""
    return weights * rates.fetch * min(1, weights / CACHE)


def _macs(work: Work, piece: PieceSize) -> float:
    portion = piece.rows * piece.channels / prod(work.result.shape[:2])
    return work.op.macs(work.inputs, work.result) * piece.samples * portion


def _product(work: Work, piece: PieceSize, rates: Rates) -> float:
    weights = work.weight.size * piece.channels // work.result.shape[0]
    return 2 * CALL + _macs(work, piece) * rates.multiply + _fetching(weights, rates)


def _im2col(conv: Conv, work: Work, piece: PieceSize, rates: Rates) -> Estimate:
    """Every window is copied, and each of its rows is a run."""
    copied = piece.cells * prod(conv.window.kernel) * work.inputs[0].shape[0]
    runs = piece.cells * conv.window.kernel[0]
    return Estimate(_product(work, piece, rates) + 5 * CALL + copied * PASS + runs * RUN, copied)


def _batch_last(conv: Conv, work: Work, piece: PieceSize, rates: Rates) -> Estimate:
    """One column of every window is copied, and each cell is a product of its own."""
    copied = piece.cells * conv.window.kernel[0] * work.inputs[0].shape[0]
    starting = piece.rows * piece.columns * 4 * rates.product
    return Estimate(_product(work, piece, rates) + 5 * CALL + copied * PASS + starting, copied)


def _scatter(conv: ConvTranspose, work: Work, piece: PieceSize, rates: Rates) -> Estimate:
    """The stamps are written out, and then added into place with a call for each tap."""
    stamps = ceil(_macs(work, piece) / work.weight.shape[0] * conv.groups)
    taps = prod(conv.window.kernel)
    return Estimate(_product(work, piece, rates) + 2 * stamps * PASS + taps * CALL, stamps)


def _winograd(conv: Conv, work: Work, kernel: Kernel, piece: PieceSize, rates: Rates) -> Estimate:
    """Each tile of cells is transformed, multiplied by a matrix at each point, and taken back."""
    sizes = zip((piece.rows, *work.result.shape[2:]), kernel.tile, strict=True)
    tiles = piece.samples * prod(ceil(size / tile) for size, tile in sizes)
    points, channels = point_counts(kernel.tile, conv.window.kernel), work.inputs[0].shape[0]
    weights = prod(points) * channels * piece.channels
    transformed = prod(points) * tiles * (channels + piece.channels)
    time = tiles * weights * rates.multiply + _fetching(weights, rates)
    time += transformed * rates.transform + 2 * tiles * points[0] * rates.product
    if work.sums_batch:  # a product for each point is written out, and then taken back to the taps
        time += weights * (3 * PASS + prod(conv.window.kernel) * rates.multiply)
        transformed += weights
    return Estimate(time + 10 * CALL, transformed)
