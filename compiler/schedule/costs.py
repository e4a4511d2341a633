"""The cost model: about how many nanoseconds a kernel takes on one piece of a step.

It looks at shapes alone. The constants are rough figures for a recent x86 core; only their ratios
matter, and only enough to rank the choices.
"""

from dataclasses import dataclass
from math import ceil, prod

from dlfc.compiler.ir import Layout, Op, TensorType
from dlfc.compiler.ops import Conv, Linear, MaxPool, MaxPoolGradient, Pool
from dlfc.compiler.schedule.plan import Algorithm, Kernel, Target

CACHE = 2**20 // 4  # floats in a core's own cache
SHARED_CACHE = 8 * CACHE  # and in its share of the next one
CALL = 4_000  # one NumPy call, with its turn at Python's lock
MEETING = 100_000  # waking the other threads, and waiting for them
STRAGGLING = 0.12
PASS = 0.08  # one element read and written, within the cache
RUN = 8.0  # starting on one contiguous run of elements
REPACK = 1.0  # one weight, moved to another place in another order
SPILL = 0.06  # more for each element that has left the core's cache, and again past the next


@dataclass(frozen=True)
class Rates:
    multiply: float  # one multiply-accumulate
    fetch: float  # one weight brought from memory for a product
    product: float  # starting on one matrix of a stack
    transform: float  # one element through both halves of a Winograd transform


SMALL_PRODUCTS = Rates(multiply=0.010, fetch=0.10, product=25, transform=0.17)
PACKED_PRODUCTS = Rates(multiply=0.021, fetch=0.30, product=120, transform=0.40)


@dataclass(frozen=True)
class Work:
    """What a step computes: its first op, and how much follows that."""

    op: Op
    inputs: tuple[TensorType, ...]
    result: TensorType  # of the first op
    output: TensorType  # of the step: smaller, if a pool follows
    pool: MaxPool | None
    passes: int  # elementwise ops after the first op
    sums_batch: bool = False  # then `result` is the value that is summed
    trained: bool = False  # whether its weights change at each call


@dataclass(frozen=True)
class Share:
    """How much of the work one piece is."""

    samples: int
    rows: int  # of the first op's result
    channels: int


def turns(shares: int, threads: int) -> float:
    """How many shares' time the threads need. One finishes last, by some part of a share."""
    return ceil(shares / threads) + STRAGGLING * (min(shares, threads) > 1)


def spill(elements: float) -> float:
    return SPILL * (max(0, elements - CACHE) + max(0, elements - SHARED_CACHE))


def piece_cost(work: Work, kernel: Kernel, share: Share, target: Target) -> float:
    rates = SMALL_PRODUCTS if target.small_products else PACKED_PRODUCTS
    cells = share.samples * share.rows * prod(work.result.shape[2:])
    written = cells * share.channels
    match kernel.algorithm:
        case Algorithm.WINOGRAD:
            cost, scratch = _winograd(work, kernel, share, rates)
        case Algorithm.GEMM | Algorithm.IM2COL | Algorithm.SCATTER | Algorithm.BATCH_LAST:
            cost, scratch = _product(work, kernel, share, cells, rates)
        case Algorithm.DEPTHWISE:
            taps = prod(work.inputs[1].shape[2:])
            cost, scratch = 6 * CALL + 2 * taps * written * PASS, written
        case _:
            cost, scratch = _calls(work.op) * (CALL + written * PASS), 0
    if work.sums_batch and isinstance(work.op, Linear):
        weights = work.inputs[1].size  # each piece adds to the subtotal of all of them
        cost, scratch = cost + 2 * CALL + 3 * weights * PASS, scratch + 2 * weights
    after = work.passes + 3 * bool(work.pool)
    if work.result.layout is Layout.BATCH_LAST:
        cost += after * written / share.samples * RUN / 4
    cost += after * (CALL + written * PASS) + after * spill(written)
    return cost + 2 * spill(scratch + written)


def packing_cost(work: Work, kernel: Kernel) -> float:
    """Paid at each call for weights that change, on one thread while the others wait."""
    if not work.trained or not isinstance(work.op, Conv):
        return 0
    weights = work.inputs[1]
    if not kernel.tile:
        return REPACK * weights.size
    points = prod(m + r - 1 for m, r in zip(kernel.tile, work.op.window.kernel, strict=True))
    return REPACK * (weights.size + points * prod(weights.shape[:2]))


def _calls(op: Op) -> int:
    if isinstance(op, MaxPoolGradient):
        return 3 * prod(op.window.kernel)
    return sum(op.window.kernel) if isinstance(op, Pool) else 1


def _weights(count: int, rates: Rates) -> float:
    """Weights that fit the cache are mostly still there from the piece before."""
    return count * rates.fetch * min(1, count / CACHE)


def _product(
    work: Work, kernel: Kernel, share: Share, cells: int, rates: Rates
) -> tuple[float, int]:
    portion = share.rows * share.channels / prod(work.result.shape[:2])
    macs = work.op.macs(work.inputs, work.result) * share.samples * portion
    weights = work.inputs[1].size * share.channels // work.result.shape[0]
    cost = 2 * CALL + macs * rates.multiply + _weights(weights, rates)
    if kernel.algorithm is Algorithm.GEMM:
        return cost, 0
    if not isinstance(work.op, Conv):
        stamps = ceil(macs / work.inputs[1].shape[0] * getattr(work.op, "groups", 1))
        return cost + 2 * stamps * PASS + prod(work.inputs[1].shape[2:]) * CALL, stamps
    height, taps = work.op.window.kernel[0], prod(work.op.window.kernel)
    channels = work.inputs[0].shape[0]
    if kernel.algorithm is Algorithm.BATCH_LAST:
        copied = cells * height * channels
        return cost + 5 * CALL + copied * PASS + cells / share.samples * 4 * rates.product, copied
    copied = cells * taps * channels
    return cost + 5 * CALL + copied * PASS + cells * height * RUN, copied


def _winograd(work: Work, kernel: Kernel, share: Share, rates: Rates) -> tuple[float, int]:
    assert isinstance(work.op, Conv)
    sizes = (share.rows, *work.result.shape[2:])
    tiles = share.samples * prod(ceil(n / m) for n, m in zip(sizes, kernel.tile, strict=True))
    points = [m + r - 1 for m, r in zip(kernel.tile, work.op.window.kernel, strict=True)]
    channels = work.inputs[0].shape[0]
    weights = prod(points) * channels * share.channels
    transformed = prod(points) * tiles * (channels + share.channels)
    cost = tiles * weights * rates.multiply + _weights(weights, rates)
    cost += transformed * rates.transform + 2 * tiles * points[0] * rates.product
    if work.sums_batch:  # a product for each point is written out, and then taken back to the taps
        cost += weights * (3 * PASS + prod(work.op.window.kernel) * rates.multiply)
        transformed += weights
    return cost + 10 * CALL, transformed
