"""Choosing a step's kernel, and cutting the step into pieces, by the cost model."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from math import ceil

from dlfc.compiler import ops
from dlfc.compiler.ir import Layout, Node
from dlfc.compiler.schedule import costs
from dlfc.compiler.schedule.costs import Share, Work
from dlfc.compiler.schedule.packing import blocking
from dlfc.compiler.schedule.plan import Algorithm, Kernel, Piece, Target
from dlfc.compiler.schedule.winograd import MOST_POINTS

BAND_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 1024, 4096)
FEWEST_WINOGRAD_CHANNELS = 8  # below this the transforms are all overhead


@dataclass(frozen=True)
class Choice:
    kernel: Kernel
    band: int  # rows of the step's output in one piece
    part: int  # channels in one piece
    cost: float
    reason: str = ""


def work_of(node: Node, trained: Container[Node] = ()) -> Work:
    """`trained` holds the values that depend on weights which change."""
    if node.sums_batch:
        return _summing_work(node)
    chain = ops.Fused.of(node)
    op, inputs = next(chain.links([source.type for source in node.inputs]))
    pool = next((each for each in chain.ops[1:] if isinstance(each, ops.MaxPool)), None)
    has_bias = isinstance(op, ops.Linear) and len(inputs) == 3
    passes = len(chain.ops) - 1 - bool(pool) + has_bias
    changes = isinstance(op, ops.Linear) and node.inputs[1] in trained
    return Work(op, tuple(inputs), op.infer(inputs), node.type, pool, passes, trained=changes)


def _summing_work(node: Node) -> Work:
    """A weight's gradient takes the same multiplications as its layer, and the same kernels."""
    dy, *others = (source.type for source in node.inputs)
    op, inputs = node.op, (dy, *others)
    if isinstance(op, ops.WeightGradient):
        inputs = (*others, node.type)
        op = (
            ops.Conv(op.window, op.groups)
            if isinstance(op, ops.ConvWeightGradient)
            else ops.Dense()
        )
    return Work(op, inputs, dy, dy, pool=None, passes=0, sums_batch=True)


@lru_cache(maxsize=4096)  # most of a deep network's steps repeat
def choose(work: Work, samples: int, threads: int, turns: float, target: Target) -> Choice:
    """The cheapest way for `threads` threads together to take `samples` through a step, and its
    cost when they do so `turns` times."""
    options = []
    for kernel in _kernels(work, target):
        cut = min(_cuts(work, kernel, samples, threads, target), key=lambda option: option.cost)
        options.append(replace(cut, cost=turns * cut.cost + costs.packing_cost(work, kernel)))
    best = min(options, key=lambda option: option.cost)
    return Choice(best.kernel, best.band, best.part, best.cost, _reason(best, options))


def pieces(work: Work, choice: Choice) -> tuple[Piece, ...]:
    def cut(size: int, step: int) -> list[range | None]:
        return (
            [range(size)[at : at + step] for at in range(0, size, step)] if step < size else [None]
        )

    rows, channels = cut(_height(work), choice.band), cut(work.output.shape[0], choice.part)
    return tuple(Piece(band, part) for part, band in product(channels, rows))


def _kernels(work: Work, target: Target) -> Iterator[Kernel]:
    match work.op:
        case ops.Input():
            yield Kernel(Algorithm.LOAD)
        case ops.Dense():
            yield Kernel(Algorithm.GEMM)
        case ops.ConvTranspose():
            batch_last = work.result.layout is Layout.BATCH_LAST
            yield Kernel(Algorithm.BATCH_LAST if batch_last else Algorithm.SCATTER)
        case ops.Conv():
            yield from _convolution_kernels(work.op, work, target)
        case _:
            yield Kernel(Algorithm.DIRECT)


def _convolution_kernels(conv: ops.Conv, work: Work, target: Target) -> Iterator[Kernel]:
    window, channels, filters = conv.window, work.inputs[0].shape[0], work.result.shape[0]
    unit_steps = max(*window.stride, *window.dilation) == 1
    if work.result.layout is Layout.BATCH_LAST:
        yield Kernel(Algorithm.BATCH_LAST)
    elif 1 < conv.groups == channels == filters and "depthwise" not in target.without:
        yield Kernel(Algorithm.DEPTHWISE)
    elif max(window.kernel) == 1 and unit_steps and not window.padded:
        yield Kernel(Algorithm.GEMM)
    else:
        yield Kernel(Algorithm.IM2COL)
        wide = min(channels, filters) >= FEWEST_WINOGRAD_CHANNELS and conv.groups == 1
        if wide and unit_steps and max(window.kernel) > 1 and "winograd" not in target.without:
            for points in range(max(window.kernel) + 1, MOST_POINTS + 1):
                tile = tuple(points - taps + 1 if taps > 1 else 1 for taps in window.kernel)
                yield Kernel(Algorithm.WINOGRAD, tile)


def _height(work: Work) -> int:
    return work.output.shape[1] if work.output.rank > 1 else 1


def _cuts(
    work: Work, kernel: Kernel, samples: int, threads: int, target: Target
) -> Iterator[Choice]:
    """Bands of rows keep a large image in the cache. Parts of the channels let threads share a
    small one without each fetching all the weights."""
    height, channels = _height(work), work.output.shape[0]
    values = samples * (work.output.size + sum(x.size for x in work.inputs if x.batched))
    for band, part in product(
        _bands(work, kernel, threads, target), _parts(work, kernel, threads, target)
    ):
        count = ceil(height / band) * ceil(channels / part)
        rows = band
        if work.pool:  # overlapping windows make neighbouring bands compute some rows twice
            rows = min(work.pool.window.axes[0].covered(band), work.result.shape[1])
        each = costs.piece_cost(work, kernel, Share(samples, rows, part), target)
        yield Choice(
            kernel, band, part, costs.turns(count, threads) * each + costs.spill(values / threads)
        )


def _bands(work: Work, kernel: Kernel, threads: int, target: Target) -> list[int]:
    height = _height(work)
    by_rows = ops.Conv | ops.ConvTranspose | ops.Pool | ops.Elementwise | ops.Input
    if not isinstance(work.op, by_rows):
        return [height]
    counts = (1,) if "bands" in target.without else BAND_COUNTS
    whole_tiles = kernel.tile[0] if kernel.tile and not work.pool else 1
    sizes = (ceil(height / (count * threads) / whole_tiles) * whole_tiles for count in counts)
    return sorted({height, *(min(size, height) for size in sizes)}, reverse=True)


def _parts(work: Work, kernel: Kernel, threads: int, target: Target) -> list[int]:
    channels = work.output.shape[0]
    match work.op:
        case _ if threads == 1:
            return [channels]
        case ops.Dense() if work.output.rank == 1:
            depth = work.inputs[0].shape[0]
        case ops.Conv(groups=1) if kernel.algorithm is not Algorithm.BATCH_LAST:
            weight = work.inputs[1]
            depth = weight.shape[1] if kernel.tile else weight.size // channels
        case _:
            return [channels]
    _, panel = blocking(work, depth, channels, target)
    unit = panel if panel < channels else 16  # a part is whole panels
    return sorted({channels, min(channels, ceil(channels / threads / unit) * unit)}, reverse=True)


REASONS = {
    Algorithm.GEMM: "the input is a matrix as it lies",
    Algorithm.IM2COL: "each window is copied into a row of a matrix",
    Algorithm.DEPTHWISE: "each channel has its own filter, so there is no matrix to multiply",
    Algorithm.BATCH_LAST: "a small product for each cell, over the whole tile of samples",
    Algorithm.SCATTER: "one product gives every stamp, and they are added into place",
}


def _reason(best: Choice, options: list[Choice]) -> str:
    others = [each for each in options if each.kernel.algorithm is not best.kernel.algorithm]
    if not others:
        return REASONS.get(best.kernel.algorithm, "")
    rival = min(others, key=lambda option: option.cost)
    return f"estimated at {best.cost / rival.cost:.0%} of the time of {rival.kernel}"
