"""A schedule: how one batch runs, as plain data. The runtime follows it, and `dlfc ir` prints it.

A batch passes through a list of stages. In a stage, each thread takes a few samples (a tile)
through all the stage's steps before it takes the next few, so that their values stay in its cache.
Between stages is a *barrier*: every thread waits there until all have finished. A sum over the
batch is complete only then, so whatever needs it waits for the next stage.

    step    one node, with the kernel that computes it
    piece   some rows or channels of a step's result, computed at one go
    tile    the samples that go through a stage together
    task    what a thread takes when it is free: a tile, a run of tiles, or a split stage's piece
    arena   one long array, in which each value has a buffer for as long as it is needed
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from dlfc.compiler.base.notation import times
from dlfc.compiler.ir import Graph, Node, Shape
from dlfc.compiler.ir.facts import Algorithm
from dlfc.compiler.schedule.rates import PACKED_PRODUCTS, SMALL_PRODUCTS, Rates

ALIGNMENT = 64  # bytes in a cache line
RUNS_PER_THREAD = 4
SMALL_SUBTOTALS = 2**16  # elements; with more, adding up extra subtotals costs more than it saves


@dataclass(frozen=True)
class Target:
    """What the scheduler knows of the machine. Nothing is timed, so schedules are repeatable."""

    threads: int = 1
    small_products: bool = False  # whether BLAS multiplies small matrices without packing them
    cache: int = 2**18  # floats in a core's own cache
    quick_tanh: bool = False  # whether NumPy's tanh takes less time than its exp
    without: frozenset[str] = frozenset()  # passes and techniques turned off, to see what each buys
    trained: frozenset[str] = frozenset()  # weights that change, and are packed again at each call
    packs: bool = True  # whether a dense layer gets a copy of its weights, in the best order

    @cached_property
    def rates(self) -> Rates:
        return SMALL_PRODUCTS if self.small_products else PACKED_PRODUCTS

    @property
    def cuts_products(self) -> bool:
        """Whether a large matrix product is cut into small ones, as `packing.blocking` explains."""
        return self.small_products and "blocking" not in self.without


@dataclass(frozen=True)
class Kernel:
    algorithm: Algorithm
    tile: Shape = ()  # of cells, not samples: the outputs that Winograd computes at once

    def __str__(self) -> str:
        tiles = f" in tiles of {times(self.tile)} outputs" if self.tile else ""
        return self.algorithm.value + tiles


@dataclass(frozen=True)
class Piece:
    """A part of a step's result that is computed at one go. `None` is the whole axis."""

    rows: range | None = None
    channels: range | None = None
    row_axis: int = 1
    feature_axis: int = 0


@dataclass(frozen=True, eq=False)
class ScheduleStep:
    node: Node
    kernel: Kernel
    operands: tuple[Node, ...]  # the node's inputs, with the weights as this kernel wants them
    pieces: tuple[Piece, ...] = (Piece(),)
    reason: str = ""  # for the choice of kernel
    output: str = ""  # for a store, the name of the result


@dataclass(frozen=True, eq=False)
class Stage:
    tile: int  # samples
    steps: tuple[ScheduleStep, ...]
    split: bool = False  # one step on the whole batch, whose pieces are divided among the threads

    @cached_property
    def summed(self) -> int:
        """The elements of its sums over the batch."""
        return sum(step.node.type.size for step in self.steps if step.node.sums_batch)


@dataclass(frozen=True, eq=False)
class Buffer:
    """A part of an arena. One that outlives its stage lies in the arena that all threads share,
    and holds the whole batch. Any other lies in each thread's own arena, and holds one tile."""

    shared: bool
    offset: int  # bytes
    size: int
    first: int  # it is alive from this stage (if shared) or step (if not) …
    last: int  # … to this one
    state: str = ""  # if it lasts from call to call, it is the state of this name, in no arena


@dataclass(frozen=True, eq=False)
class Schedule:
    graph: Graph
    batch: int
    target: Target
    stages: tuple[Stage, ...]
    buffers: Mapping[Node, Buffer]

    @property
    def steps(self) -> list[ScheduleStep]:
        return [step for stage in self.stages for step in stage.steps]

    def tile_count(self, stage: Stage) -> int:
        return -(-self.batch // stage.tile)

    def task_count(self, stage: Stage) -> int:
        """A task is what a thread takes at one go: a piece, a tile, or a run of tiles.

        Rounding makes a sum depend on its order. So each run of tiles is summed in tile order, into
        a subtotal of its own, and the subtotals are added in order too.
        """
        if stage.split:
            return len(stage.steps[0].pieces)
        tiles = self.tile_count(stage)
        if not stage.summed:
            return tiles
        # With several runs each, threads that go at different speeds still end together.
        runs = RUNS_PER_THREAD if stage.summed <= SMALL_SUBTOTALS else 1
        return min(tiles, runs * self.target.threads)

    def tiles(self, stage: Stage, task: int) -> list[range]:
        """The samples of one task, tile by tile."""
        if stage.split:
            return [range(self.batch)]
        count, tasks = self.tile_count(stage), self.task_count(stage)
        numbers = range(task * count // tasks, (task + 1) * count // tasks)
        return [range(self.batch)[n * stage.tile : (n + 1) * stage.tile] for n in numbers]

    def workers(self, stage: Stage) -> int:
        return min(self.task_count(stage), self.target.threads)

    def arena_bytes(self, *, shared: bool) -> int:
        """The size of the shared arena, or of each thread's own."""
        buffers = (
            each for each in self.buffers.values() if each.shared == shared and not each.state
        )
        return max((buffer.offset + buffer.size for buffer in buffers), default=0)
