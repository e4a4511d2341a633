"""Weights rearranged for the kernel that reads them, as ordinary batch-free nodes.

A matrix product's weights are stack × blocks × panels × depth × width: a stack of matrices (one for
each group, gate or Winograd point), each cut into blocks of rows and panels of columns. A
matrix's depth is its number of rows, which is the length of the sums in the product.
"""

from itertools import product
from math import prod

from dlfc.compiler.ir import Builder, Node
from dlfc.compiler.ir.facts import Algorithm
from dlfc.compiler.ops import Constant, Conv, ConvTranspose, Dense, Transpose
from dlfc.compiler.passes.weight_algebra import reshaped
from dlfc.compiler.schedule.plan import Kernel, Target
from dlfc.compiler.schedule.winograd import Transforms, tile_transforms
from dlfc.compiler.schedule.workload import Workload

DEEPEST_WHOLE = 1024  # a deeper matrix is cut into blocks …
BLOCK_DEPTHS = range(768, 127, -1)  # … of the first of these that divides its depth
PANEL_WIDTHS = (64, 48, 80, 32, 96, 40, 56)  # the best first: 64 floats are four AVX-512 registers
WIDEST_WHOLE = 160  # up to here, a matrix that no panel width divides is one panel


def blocking(work: Workload, depth: int, width: int, target: Target) -> tuple[int, int]:
    """The depth and width of one block of a weight matrix.

    BLAS copies both matrices into its own layout before it multiplies them, and with few rows to
    multiply, copying the weights takes longer than using them. Some kernels skip the copy for small
    matrices. For those, the weights are cut up once, ahead of time. In training there is no such
    time, and a dense layer reads its weights where they lie.
    """
    in_place = work.trained and isinstance(work.op, Dense)
    if in_place or not target.cuts_products:
        return depth, width
    panel = next((each for each in PANEL_WIDTHS if width % each == 0), width)
    depths = (each for each in BLOCK_DEPTHS if depth % each == 0)
    block = depth if depth <= DEEPEST_WHOLE else next(depths, None)
    return (depth, width) if block is None or panel > WIDEST_WHOLE else (block, panel)


def packed(work: Workload, kernel: Kernel, weight: Node, target: Target) -> Node:
    """The comments give the axes of the result, and `rows → columns` those of a matrix."""
    builder = Builder(weight.origin)
    spatial = tuple(range(2, weight.type.rank))
    match kernel.algorithm, work.op:
        case Algorithm.DEPTHWISE, _:  # kernel × channels
            return builder.emit(Transpose((*spatial, 0, 1)), weight)
        case Algorithm.BATCH_LAST, ConvTranspose():  # (taps, filters) × channels
            return builder.emit(Transpose((*spatial, 1, 0)), weight)
        case Algorithm.BATCH_LAST, _:  # filters × (columns, rows, channels)
            return builder.emit(Transpose((0, *reversed(spatial), 1)), weight)
        case Algorithm.WINOGRAD, Conv() as conv:  # (other taps, channels of a group) → filters
            axes = tile_transforms(conv, work.inputs[0], kernel.tile)
            matrices = _at_winograd_points(builder, weight, axes)
            if conv.groups > 1:  # these are small, and need no blocks
                return matrices
        case _, ConvTranspose(groups=groups):  # channels → (taps, filters)
            matrices = _taps_before_channels(builder, weight, groups)
        case _:  # (taps, channels) → filters
            by_filter = _taps_before_channels(builder, weight, getattr(work.op, "groups", 1))
            matrices = builder.emit(Transpose((0, 2, 1)), by_filter)
    return _in_blocks(builder, work, matrices, target)


def packed_by_gate(work: Workload, weight: Node, target: Target) -> Node:
    """One of a recurrent cell's two weights, as a matrix for each gate: inputs → units."""
    builder = Builder(weight.origin)
    units, (rows, inputs) = work.channels, weight.shape
    by_gate = reshaped(builder, weight, (rows // units, units, inputs))
    return _in_blocks(builder, work, builder.emit(Transpose((0, 2, 1)), by_gate), target)


def _in_blocks(builder: Builder, work: Workload, matrices: Node, target: Target) -> Node:
    stack, depth, width = matrices.shape
    block, panel = blocking(work, depth, width, target)
    cut = reshaped(builder, matrices, (stack, depth // block, block, width // panel, panel))
    return builder.emit(Transpose((0, 1, 3, 2, 4)), cut)


def _taps_before_channels(builder: Builder, weight: Node, groups: int) -> Node:
    """A weight of rows × channels × taps as groups × rows of a group × (taps, channels)."""
    rows, channels, taps = weight.shape[0] // groups, weight.shape[1], prod(weight.shape[2:])
    grouped = reshaped(builder, weight, (groups, rows, channels, taps))
    swapped = builder.emit(Transpose((0, 1, 3, 2)), grouped)
    return reshaped(builder, swapped, (groups, rows, taps * channels))


def _at_winograd_points(builder: Builder, weight: Node, axes: list[Transforms]) -> Node:
    """G·g·Gᵀ for every filter and channel, as one product with the Kronecker product G ⊗ G."""
    filters, sizes = weight.shape[0], weight.shape[2 : 2 + len(axes)]
    factors = [each.filter for each in axes]
    values = tuple(prod(each) for rows in product(*factors) for each in product(*rows))
    points = len(values) // prod(sizes)
    kronecker = builder.emit(Constant(values, (points, prod(sizes))))
    spatial = range(2, weight.type.rank)
    order = (*spatial[len(axes) :], 1, 0, *spatial[: len(axes)])
    count = weight.type.size // prod(sizes)
    kernels = reshaped(builder, builder.emit(Transpose(order), weight), (count, prod(sizes)))
    at_points = builder.emit(Dense(), kronecker, kernels)
    return reshaped(builder, at_points, (points, count // filters, filters))
