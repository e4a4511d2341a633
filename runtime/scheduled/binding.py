"""From a schedule to NumPy calls: every view is made here, once."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from dlfc.compiler.ir import Node
from dlfc.compiler.ops import Input
from dlfc.compiler.schedule.plan import Algorithm, Piece, Schedule, Stage, Step
from dlfc.runtime.arrays import Array, aligned
from dlfc.runtime.scheduled.batch_free import BatchFreeValues
from dlfc.runtime.scheduled.kernels.step import part_of, record_piece
from dlfc.runtime.scheduled.kernels.sums import record_sum
from dlfc.runtime.scheduled.tape import Call, Spreads, Tape, copy_parts

Task = list[tuple[Step, list[Call]]]  # one share of a stage
MOST_EAGER_TASKS = 256  # beyond this, a thread binds a share when it first takes it


@dataclass
class Port:
    """The caller's arrays for the round that is running. Only loads and stores look here."""

    inputs: Mapping[str, np.ndarray] = field(default_factory=dict)
    outputs: Mapping[str, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class Turn:
    """One tile's way through a stage."""

    worker: int  # whose buffers it uses
    share: int
    tile: range
    first: bool  # of its share, so that it starts the subtotals and does not add to them


class Memory:
    """The arenas. Schedules for every batch size use the same ones, which only ever grow."""

    def __init__(self) -> None:
        self.arenas: dict[tuple[str, int], Array] = {}
        self.generation = 0  # views from an earlier one would keep replaced arenas alive

    def arena(self, kind: str, worker: int, elements: int = 0) -> Array:
        old = self.arenas.get((kind, worker))
        if old is None or len(old) < elements:
            self.arenas[kind, worker] = aligned((elements,))
            self.generation += old is not None and len(old) > 0
        return self.arenas[kind, worker]


class BoundSchedule:
    def __init__(self, schedule: Schedule, values: BatchFreeValues, memory: Memory, port: Port):
        self.schedule, self._values, self._memory, self._port = schedule, values, memory, port
        written: dict[Hashable, Array] = {}
        self._spreads = {stage: Spreads(values.changes, written) for stage in schedule.stages}
        self._elements = {
            shared: schedule.arena_bytes(shared=shared) // 4 for shared in (True, False)
        }
        self._tasks: dict[tuple[Stage, int, int], Task] = {}
        self._same_for_every_tile: dict[tuple[Step, int, int], list[Call]] = {}
        # Kernels take scratch memory as they go, so a trial on each stage's first tile measures it.
        self._scratch = max(map(self._trial, schedule.stages))
        for stage in schedule.stages:
            workers, shares = schedule.workers(stage), schedule.shares(stage)
            for worker, share in product(range(workers), range(shares)):
                if workers * shares <= MOST_EAGER_TASKS or share == worker:
                    self.task(stage, worker, share)

    def before(self, stage: Stage) -> list[Call]:
        """What one thread does while the others wait for this stage to begin."""
        return self._values.before[stage] + self._spreads[stage].updates

    def at_the_end(self) -> list[Call]:
        return self._values.at_the_end

    def task(self, stage: Stage, worker: int, share: int) -> Task:
        """The calls for one share of a stage, on one thread's own buffers."""
        if self.schedule.shares(stage) == self.schedule.workers(stage) and not stage.split:
            worker = share  # there are as many sets of buffers as shares, so bind each only once
        if (stage, worker, share) not in self._tasks:
            tiles = self.schedule.tiles(stage, share)
            self._tasks[stage, worker, share] = [
                (step, self._calls(stage, step, Turn(worker, share, tile, tile is tiles[0])))
                for tile in tiles
                for step in stage.steps
            ]
        return self._tasks[stage, worker, share]

    def _calls(self, stage: Stage, step: Step, turn: Turn) -> list[Call]:
        key = (step, turn.worker, len(turn.tile))
        if key in self._same_for_every_tile:
            return self._same_for_every_tile[key]
        tape = self._tape(stage, self._memory.arena("scratch", turn.worker, self._scratch))
        self._record(tape, step, (step.pieces[turn.share],) if stage.split else step.pieces, turn)
        places = (
            self.schedule.places[node] for node in (step.node, *step.operands) if node.batched
        )
        leaves = step.kernel.algorithm in (Algorithm.LOAD, Algorithm.STORE) or step.node.sums_batch
        if not leaves and not any(place.buffer.shared for place in places):
            self._same_for_every_tile[key] = tape.calls
        return tape.calls

    def _tape(self, stage: Stage, scratch: Array) -> Tape:
        return Tape(scratch, self._spreads[stage], self.schedule.target)

    def _trial(self, stage: Stage) -> int:
        tape = self._tape(stage, np.empty(0, np.float32))
        alone = self.schedule.tile_count(stage) == self.schedule.shares(stage)
        turn = Turn(0, 0, self.schedule.tiles(stage, 0)[0], first=alone)
        for step in stage.steps:
            self._record(tape, step, step.pieces, turn)
        return tape.scratch_needed

    def _record(self, tape: Tape, step: Step, pieces: tuple[Piece, ...], turn: Turn) -> None:
        algorithm, samples = step.kernel.algorithm, slice(turn.tile.start, turn.tile.stop)
        if algorithm is Algorithm.VIEW:
            return
        arrays = [
            self._view(node, turn) if node.batched else self._values.operands[step, node]
            for node in step.operands
        ]
        if step.node.sums_batch:
            subtotal = self._values.subtotals[step.node][turn.share]
            for piece in pieces:
                record_sum(tape, step, piece, arrays, subtotal, turn.first and piece is pieces[0])
            return
        out = self._view(step.node, turn)
        for piece in pieces:
            if algorithm is Algorithm.STORE:
                tape.add(_store, self._port, step.output, samples, out)
            elif isinstance(step.node.op, Input):
                tape.add(_load, self._port, step.node.op.key, samples, piece, part_of(out, piece))
            else:
                record_piece(tape, step, piece, arrays, out)

    def _view(self, node: Node, turn: Turn) -> Array:
        """A tile of a value as N×C×H×W. Its strides carry its layout."""
        place, tile = self.schedule.places[node], turn.tile
        shared, whole = place.buffer.shared, place.whole.type
        arena = self._memory.arena(
            *(("shared", 0) if shared else ("own", turn.worker)), self._elements[shared]
        )
        shape = (self.schedule.batch if shared else len(tile), *whole.shape)
        order = whole.layout.order(whole.rank)
        cells = arena[place.buffer.offset // 4 :][: shape[0] * whole.size]
        value = cells.reshape([shape[axis] for axis in order]).transpose(*np.argsort(order))
        samples = slice(tile.start, tile.stop) if shared else slice(None)
        return value[samples, place.first_channel : place.first_channel + node.shape[0]]


def _load(port: Port, name: str, samples: slice, piece: Piece, out: Array) -> None:
    """This one copy also converts to float32 and to the input's layout."""
    for target, cells in copy_parts(out, part_of(port.inputs[name][samples], piece)):
        np.copyto(target, cells)


def _store(port: Port, name: str, samples: slice, value: Array) -> None:
    np.copyto(port.outputs[name][samples], value)
