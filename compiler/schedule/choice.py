"""Choosing a step's kernel, and cutting the step into pieces, by the cost model.

Every kernel that could do the step is tried with every cut. Bands of rows keep a large image in
the cache. Parts of the channels let threads share a small one without each fetching every weight.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from math import ceil, prod

from dlfc.compiler import ops
from dlfc.compiler.ir import Layout
from dlfc.compiler.ir.facts import FEWEST_WINOGRAD_CHANNELS, REGISTER, Algorithm
from dlfc.compiler.schedule import costs
from dlfc.compiler.schedule.packing import blocking
from dlfc.compiler.schedule.plan import Kernel, Piece, Target
from dlfc.compiler.schedule.winograd import MOST_POINTS
from dlfc.compiler.schedule.workload import PieceSize, Workload

BAND_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 1024, 4096)
FOURIER_TILES = (8, 16)  # the most outputs along an axis


@dataclass(frozen=True)
class Choice:
    kernel: Kernel
    band: int  # rows of the step's output in one piece
    part: int  # channels in one piece
    cost: float = 0
    reason: str = ""


@lru_cache(maxsize=4096)
def choose(work: Workload, samples: int, threads: int, waves: float, target: Target) -> Choice:
    """The cheapest way for `threads` threads together to take `samples` through a step, and its
    cost when they do so `waves` times."""
    found = list(options(work, samples, threads, waves, target))
    best = min(found, key=lambda option: option.cost)
    return replace(best, reason=_reason(best, found))


def options(
    work: Workload, samples: int, threads: int, waves: float, target: Target
) -> Iterator[Choice]:
    """Every kernel with every cut."""
    for kernel in _kernels(work, target):
        bands = _bands(work, kernel, samples, threads, target)
        for band, part in product(bands, _parts(work, kernel, threads, target)):
            wave = wave_cost(work, Choice(kernel, band, part), samples, threads, target)
            yield Choice(kernel, band, part, waves * wave + costs.packing_cost(work, kernel))


def wave_cost(work: Workload, choice: Choice, samples: int, threads: int, target: Target) -> float:
    """Its pieces, and what it adds if the step's inputs and result do not fit the cache."""
    columns = work.result.size // (work.rows_of(work.result) * work.channels)

    def band_cost(rows: int) -> float:
        piece = PieceSize(samples, _rows_computed(work, rows), columns, choice.part)
        return costs.piece_cost(work, choice.kernel, piece, target)

    whole, rest = divmod(work.height, choice.band)
    count = ceil(work.height / choice.band) * ceil(work.channels / choice.part)
    if threads > 1:
        pieces = costs.waves(count, threads) * band_cost(choice.band)
    else:
        pieces = whole * band_cost(choice.band) + (band_cost(rest) if rest else 0)
    values = samples * (work.output.size + sum(x.size for x in work.inputs if x.batched)) / threads
    return pieces + costs.spill(2 * values, values, target)


def pieces(work: Workload, choice: Choice) -> tuple[Piece, ...]:
    bands, parts = _spans(work.height, choice.band), _spans(work.channels, choice.part)
    axes = (work.row_axis, work.output.feature_axis)
    return tuple(Piece(band, part, *axes) for part, band in product(parts, bands))


def _spans(size: int, length: int) -> list[range | None]:
    if length >= size:
        return [None]
    return [range(start, min(start + length, size)) for start in range(0, size, length)]


def _kernels(work: Workload, target: Target) -> Iterator[Kernel]:
    """The first of the op's algorithms that suits the step. Winograd competes with it."""
    if isinstance(work.op, ops.Dense) and not target.packs:
        yield Kernel(Algorithm.DIRECT)
        return
    best, *others = (each for each in work.op.scheduling.algorithms if _suits(each, work, target))
    yield Kernel(best)
    if best in (Algorithm.IM2COL, Algorithm.DEPTHWISE) and Algorithm.WINOGRAD in others:
        assert isinstance(work.op, ops.Conv)
        yield from _winograd_kernels(work, work.op, best is Algorithm.DEPTHWISE, target)


def _suits(algorithm: Algorithm, work: Workload, target: Target) -> bool:
    if algorithm is Algorithm.BATCH_LAST:
        return work.result.layout is Layout.BATCH_LAST
    if not isinstance(conv := work.op, ops.Conv):
        return True
    if algorithm.value in target.without:
        return False
    window, channels, filters = conv.window, work.inputs[0].features, work.channels
    unit_steps = max(*window.stride, *window.dilation) == 1
    match algorithm:
        case Algorithm.DEPTHWISE:
            return 1 < conv.groups == channels == filters
        case Algorithm.GEMM:
            return max(window.kernel) == 1 and unit_steps and not window.padded
        case Algorithm.WINOGRAD:
            wide = min(channels, filters) >= FEWEST_WINOGRAD_CHANNELS
            wide = wide and (conv.groups == 1 or not work.sums_batch)
            return wide and unit_steps and max(window.kernel) > 1
    return True


def _winograd_kernels(
    work: Workload, conv: ops.Conv, is_depthwise: bool, target: Target
) -> Iterator[Kernel]:
    """With p real points, r taps give p − r + 1 outputs. One tap leaves nothing to save."""
    kernel = conv.window.kernel
    is_image = len(kernel) == 2 and min(kernel) > 1
    # Transforms are nearly all of a depthwise layer's work, and slow where BLAS packs each one.
    both_ways = not is_depthwise or (is_image and target.small_products)
    choices = [kernel] if both_ways else []
    if is_image and not work.sums_batch:
        choices += [kernel[:1]] if is_depthwise or conv.groups == 1 else []
    for axes in choices:
        for points in range(max(axes) + 1, MOST_POINTS[len(axes)] + 1):
            tile = tuple(points - taps + 1 if taps > 1 else 1 for taps in axes)
            yield Kernel(Algorithm.WINOGRAD, tile)
    if both_ways and is_depthwise:  # other layers would have too many weights at so many points
        for most in FOURIER_TILES:
            tile = tuple(ceil(size / ceil(size / most)) for size in work.result.shape[1:])
            yield Kernel(Algorithm.WINOGRAD, tile)


def _rows_computed(work: Workload, band: int) -> int:
    """A pool reads more rows than it writes. Where its windows overlap, two bands compute some."""
    if not work.pool:
        return band
    return min(work.pool.window.axes[0].covered(band), work.result.shape[1])


def _bands(work: Workload, kernel: Kernel, samples: int, threads: int, target: Target) -> list[int]:
    """The heights to try, tallest first. Each gives the threads equally many bands."""
    # The steps of a sequence are rows too, but a band of them lies together only in one sample.
    by_step = isinstance(work.op, ops.Dense | ops.LayerNorm | ops.RmsNorm) and not work.sums_batch
    if not work.op.scheduling.bands and not (by_step and work.output.is_sequence and samples == 1):
        return [work.height]
    counts = (1,) if "bands" in target.without else BAND_COUNTS
    unit = kernel.tile[0] if kernel.tile and not work.pool else 1  # whole Winograd tiles
    heights = (_portion(work.height, count * threads, unit) for count in counts)
    return sorted({work.height, *heights}, reverse=True)


def _parts(work: Workload, kernel: Kernel, threads: int, target: Target) -> list[int]:
    """The numbers of channels to try: all of them, and a part for each thread."""
    depth = _matrix_depth(work, kernel)
    if threads == 1 or depth is None:
        return [work.channels]
    _, panel = blocking(work, depth, work.channels, target)
    unit = panel if panel < work.channels else REGISTER  # a part is whole panels
    return sorted({work.channels, _portion(work.channels, threads, unit)}, reverse=True)


def _matrix_depth(work: Workload, kernel: Kernel) -> int | None:
    """The rows of the weight matrix, if each of its columns gives one channel of the result."""
    match work.op:
        case ops.Dense() if work.output.feature_axis == work.output.rank - 1:
            return work.weight.shape[1]
        case ops.Conv(groups=1) if kernel.algorithm is Algorithm.WINOGRAD:
            return work.weight.shape[1] * prod(work.weight.shape[2 + len(kernel.tile) :])
        case ops.Conv(groups=1) if kernel.algorithm is not Algorithm.BATCH_LAST:
            return work.weight.size // work.channels
    return None


def _portion(size: int, count: int, unit: int) -> int:
    """size / count, rounded up to whole units."""
    return min(ceil(size / count / unit) * unit, size)


REASONS = {
    Algorithm.GEMM: "the input is a matrix as it lies",
    Algorithm.IM2COL: "each window is copied into a row of a matrix",
    Algorithm.DEPTHWISE: "each channel has its own filter, so there is no matrix to multiply",
    Algorithm.BATCH_LAST: "a small product for each cell, over the whole tile of samples",
    Algorithm.SCATTER: "one product gives every input cell's patch, and they are added into place",
}


def _reason(best: Choice, options: list[Choice]) -> str:
    others = [each for each in options if each.kernel.algorithm is not best.kernel.algorithm]
    if not others:
        return REASONS.get(best.kernel.algorithm, "")
    rival = min(others, key=lambda option: option.cost)
    return f"estimated at {best.cost / rival.cost:.0%} of the time of {rival.kernel}"
