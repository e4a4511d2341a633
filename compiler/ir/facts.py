"""What an op tells the scheduler, the analysis of receptive fields and the diagrams."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from dlfc.compiler.ir.types import Layout, Shape, TensorType

REGISTER = 16  # floats in an AVX-512 register
FEWEST_WINOGRAD_CHANNELS = 8  # below this the transforms are all overhead


class Fusion(Enum):
    """Where an op may stand in a chain of ops that run as one."""

    NEVER = auto()
    FIRST = auto()  # elementwise ops may follow it
    ANYWHERE = auto()  # it is elementwise itself


class Algorithm(Enum):
    LOAD = "load"  # from the caller's array
    STORE = "store"  # to the caller's array
    VIEW = "view"  # the same bytes under another type: no work
    DIRECT = "direct"  # the op's one scheduled kernel or, if it has none, its plain kernel
    GEMM = "gemm"  # BLAS's name for a general matrix product
    IM2COL = "im2col"  # "image to columns": a matrix product with copies of the windows
    WINOGRAD = "winograd"  # fewer multiplications, on transformed inputs and weights
    DEPTHWISE = "depthwise"  # each channel with its own filter
    BATCH_LAST = "batch-last"  # a small product for each cell, across the samples
    SCATTER = "scatter"  # a transposed convolution: each input cell adds a patch to the result


@dataclass(frozen=True)
class Scheduling:
    """What the passes and the scheduler need to know of an op's kernel."""

    layout: Layout | None  # the one that it needs, or None if it takes any
    fusion: Fusion
    bands: bool  # whether it can compute a band of its result's rows without the others
    passes: int  # about how often it goes over its result, for the cost model
    algorithms: tuple[Algorithm, ...] = (Algorithm.DIRECT,)  # the most specialized first


ONE_PASS = Scheduling(layout=None, fusion=Fusion.NEVER, bands=False, passes=1)


class Stencil(NamedTuple):
    """The input cells that each output cell reads, along one axis."""

    cells: Callable[[int], Sequence[int]]  # evenly spaced
    stride: int = 1  # the pattern moves on by this many input cells …
    scale: int = 1  # … for every so many output cells


class Reach(Enum):
    ALL = "all"  # the whole input, as after `flatten` and `dense`
    SCATTERED = "scattered"  # as after `flatten` alone: each cell has its field, but no place
    PAST = "past"  # its own step and every earlier one, as in causal attention
    FUTURE = "future"  # its own step and every later one, as in a cell that reads backwards


Reads = tuple[Stencil, ...] | Reach | None  # None where the idea does not apply
SAME_CELL: Reads = ()  # no axis needs a stencil


def mixing(axis: int, x: TensorType) -> Reads:
    """What an op reads if it mixes all the values along one axis."""
    if x.rank == 1:
        return Reach.ALL
    return SAME_CELL if axis == x.feature_axis else Reach.SCATTERED


class Caption(NamedTuple):
    """What a diagram shows of an op besides its name."""

    sizes: str = ""  # `3×3, 64`
    details: tuple[str, ...] = ()  # the settings that a reader would not assume: `stride 2`
    kernel: Shape = ()  # the window, if it has one
