"""The cost model: about how many nanoseconds a kernel takes on one piece of a step.

    time = NumPy calls + multiplications + weights fetched + elements moved + what leaves the cache

It looks at shapes alone. The constants are rough figures for a recent x86 core; only their ratios
matter, and only enough to rank the choices. A small whole number before a constant is about how
often the kernel, in `runtime/backends/scheduled/kernels/`, pays it.
"""

from collections.abc import Container
from dataclasses import dataclass
from math import ceil, prod
from typing import NamedTuple

from dlfc.compiler.ir import Layout, Node, Op, TensorType
from dlfc.compiler.ir.facts import Algorithm
from dlfc.compiler.ir.op import Types
from dlfc.compiler.ops import (
    QUERY_BLOCK,
    Attention,
    Conv,
    ConvTranspose,
    Fused,
    Linear,
    MatMul,
    MaxPool,
    Recurrent,
    RecurrentGradient,
    WeightGradient,
)
from dlfc.compiler.schedule.plan import Kernel, Target
from dlfc.compiler.schedule.winograd import point_counts

CACHE = 2**20 // 4  # floats in a core's own cache
SHARED_CACHE = 8 * CACHE  # and in its part of the next one
STRAGGLING = 0.12  # the part of a task by which the last thread finishes after the others
CELL_ROWS = 128  # steps × samples for which a recurrent cell multiplies by W at one go

# In nanoseconds:
CALL = 4_000  # one NumPy call, with its wait for Python's lock
BARRIER = 100_000  # waking the other threads, and waiting for them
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
class Workload:
    """All that a step's speed depends on: its first op, and how much was fused after that.

    Equal layers give equal workloads, so a deep network's repeated steps are costed only once.
    """

    op: Op
    inputs: tuple[TensorType, ...]
    result: TensorType  # of the first op
    output: TensorType  # of the step: smaller, if a pool follows
    macs: int
    pool: MaxPool | None = None
    passes: int = 0  # elementwise ops after the first op, its bias included
    sums_batch: bool = False  # then `result` is the value that is summed
    trained: bool = False  # whether its weights change at each call

    @property
    def weight(self) -> TensorType:
        """Of a dense layer or a convolution."""
        return self.inputs[1]

    @property
    def row_axis(self) -> int:
        """The first axis that does not hold the features, such as an image's height."""
        return 0 if self.output.feature_axis else 1

    def rows_of(self, value: TensorType) -> int:
        """A vector is one row."""
        return value.shape[self.row_axis] if value.rank > 1 else 1

    @property
    def height(self) -> int:
        return self.rows_of(self.output)

    @property
    def channels(self) -> int:
        return self.output.features


def workload_of(node: Node, trained: Container[Node]) -> Workload:
    """`trained` holds the values that depend on weights which change."""
    types = tuple(source.type for source in node.inputs)
    if isinstance(node.op, WeightGradient):
        dy, x = types
        return Workload(node.op.forward, (x, node.type), dy, dy, node.macs, sums_batch=True)
    if node.sums_batch:
        summed = next(each for each in types if each.batched)
        return Workload(node.op, types, summed, summed, node.macs, sums_batch=True)
    (op, inputs), *followers = Fused.of(node).links(types)
    pool = next((each for each, _ in followers if isinstance(each, MaxPool)), None)
    has_bias = isinstance(op, Linear) and len(inputs) == 3
    passes = has_bias + sum(each is not pool for each, _ in followers)
    changes = isinstance(op, Linear) and node.inputs[1] in trained
    result = op.infer(inputs)
    return Workload(op, tuple(inputs), result, node.type, node.macs, pool, passes, trained=changes)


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


def waves(tasks: int, threads: int) -> float:
    """Threads do their tasks in ⌈tasks / threads⌉ waves, and then wait for the slowest."""
    return ceil(tasks / threads) + (STRAGGLING if min(tasks, threads) > 1 else 0)


def spill(elements: float) -> float:
    """What it costs that this many elements, all in use together, do not fit the caches."""
    return SPILL * (max(0, elements - CACHE) + max(0, elements - SHARED_CACHE))


def piece_cost(work: Workload, kernel: Kernel, piece: PieceSize, target: Target) -> float:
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


def packing_cost(work: Workload, kernel: Kernel) -> float:
    """Paid at each call for weights that change, on one thread while the others wait."""
    if not work.trained or not isinstance(work.op, Conv):
        return 0
    moved = work.weight.size
    if kernel.algorithm is Algorithm.WINOGRAD:
        points = prod(point_counts(kernel.tile, work.op.window.kernel))
        moved += points * prod(work.weight.shape[:2])
    return REPACK * moved


def _first_op(work: Workload, kernel: Kernel, piece: PieceSize, rates: Rates) -> Estimate:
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
    return _direct(work, piece, rates)


def _direct(work: Workload, piece: PieceSize, rates: Rates) -> Estimate:
    match work.op:
        case MatMul():
            starting = piece.samples * work.result.shape[0] * rates.product
            return Estimate(2 * CALL + starting + _macs(work, piece) * rates.multiply)
        case Attention() as attention:
            return _attention(attention, work, piece, rates)
        case Recurrent():
            return _cell(work, piece, rates, work.inputs[1:3], calls=14)
        case RecurrentGradient():
            return _cell(work, piece, rates, work.inputs[3:5], calls=10)
    passes = work.op.scheduling.passes * (CALL + piece.elements * PASS)
    return Estimate(passes + _macs(work, piece) * rates.multiply)


def _fetching(weights: int, rates: Rates) -> float:
    """Weights that fit the cache are mostly still there from the piece before."""
    return weights * rates.fetch * min(1, weights / CACHE)


def _macs(work: Workload, piece: PieceSize) -> float:
    portion = piece.rows * piece.channels / (work.rows_of(work.result) * work.channels)
    return work.macs * piece.samples * portion


def _product(work: Workload, piece: PieceSize, rates: Rates) -> float:
    weights = work.weight.size * piece.channels // work.channels
    return 2 * CALL + _macs(work, piece) * rates.multiply + _fetching(weights, rates)


def _im2col(conv: Conv, work: Workload, piece: PieceSize, rates: Rates) -> Estimate:
    """Every window is copied, and each of its rows is a run."""
    copied = piece.cells * prod(conv.window.kernel) * work.inputs[0].shape[0]
    runs = piece.cells * conv.window.kernel[0]
    return Estimate(_product(work, piece, rates) + 5 * CALL + copied * PASS + runs * RUN, copied)


def _batch_last(conv: Conv, work: Workload, piece: PieceSize, rates: Rates) -> Estimate:
    """One column of every window is copied, and each cell is a product of its own."""
    copied = piece.cells * conv.window.kernel[0] * work.inputs[0].shape[0]
    starting = piece.rows * piece.columns * 4 * rates.product
    return Estimate(_product(work, piece, rates) + 5 * CALL + copied * PASS + starting, copied)


def _scatter(conv: ConvTranspose, work: Workload, piece: PieceSize, rates: Rates) -> Estimate:
    """The patches are written out, and then added into place with a call for each tap."""
    patches = ceil(_macs(work, piece) / work.weight.shape[0] * conv.groups)
    taps = prod(conv.window.kernel)
    return Estimate(_product(work, piece, rates) + 2 * patches * PASS + taps * CALL, patches)


def _winograd(
    conv: Conv, work: Workload, kernel: Kernel, piece: PieceSize, rates: Rates
) -> Estimate:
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


def _attention(op: Attention, work: Workload, piece: PieceSize, rates: Rates) -> Estimate:
    """Each block of queries takes two products for each head, which fetch its keys and values as
    a dense layer does its weights. On average, a causal block sees half of them."""
    _, k, v, *_ = work.inputs
    seen, blocks = 0.5 if op.softmax.causal else 1, ceil(piece.rows / QUERY_BLOCK)
    for_a_query = piece.samples * op.heads * k.shape[0]  # scores
    for_a_sample = 2 * op.heads * rates.product + seen * _fetching(k.size + v.size, rates)
    time = blocks * (10 * CALL + piece.samples * for_a_sample)
    time += seen * _macs(work, piece) * rates.multiply
    time += seen * piece.rows * for_a_query * op.scheduling.passes * PASS
    held = for_a_query * min(piece.rows, QUERY_BLOCK)
    return Estimate(time + 2 * (piece.rows / min(piece.rows, QUERY_BLOCK) - 1) * spill(held), held)


def _cell(work: Workload, piece: PieceSize, rates: Rates, weights: Types, calls: int) -> Estimate:
    """Each step makes its calls and fetches U again, however few samples it has. So a cell wants
    many samples at once."""
    w, u = weights
    steps, gates = piece.rows, piece.samples * u.shape[0]
    each_step = calls * (CALL + gates * PASS / 2) + _fetching(u.size, rates)
    fetching_w = ceil(steps * piece.samples / CELL_ROWS) * _fetching(w.size, rates)
    time = steps * each_step + fetching_w + _macs(work, piece) * rates.multiply
    return Estimate(time, CELL_ROWS * u.shape[0] + 3 * gates)
