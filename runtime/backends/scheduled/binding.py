"""From a schedule to NumPy calls: every view is made here, once."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from dlfc.compiler.ir import Node
from dlfc.compiler.ops import Input
from dlfc.compiler.schedule.plan import Algorithm, Piece, Schedule, ScheduleStep, Stage
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.scheduled.arenas import Arenas
from dlfc.runtime.backends.scheduled.batch_free import BatchFreeValues
from dlfc.runtime.backends.scheduled.kernels.step import record_piece
from dlfc.runtime.backends.scheduled.kernels.sums import record_sum
from dlfc.runtime.backends.scheduled.kernels.views import part_of
from dlfc.runtime.backends.scheduled.spreads import Spreads
from dlfc.runtime.backends.scheduled.strides import copy_parts, in_order
from dlfc.runtime.backends.scheduled.tape import Call, Tape

Task = list[tuple[ScheduleStep, list[Call]]]  # one share of a stage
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

    @property
    def samples(self) -> slice:
        return slice(self.tile.start, self.tile.stop)


class BoundSchedule:
    """Any thread may take any share, on its own buffers, so each pair of the two has its calls."""

    def __init__(
        self, schedule: Schedule, values: BatchFreeValues, arenas: Arenas, port: Port
    ) -> None:
        self.schedule, self._values, self._arenas, self._port = schedule, values, arenas, port
        written: dict[Hashable, Array] = {}
        self._spreads = {stage: Spreads(values.changes, written) for stage in schedule.stages}
        self._shared = schedule.arena_bytes(shared=True) // 4  # elements, like `_scratch`
        self._own = schedule.arena_bytes(shared=False) // 4
        self._tasks: dict[tuple[Stage, int, int], Task] = {}
        self._same_for_every_tile: dict[tuple[ScheduleStep, int, int], list[Call]] = {}
        self._scratch = max(map(self._scratch_needed, schedule.stages))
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

    def _calls(self, stage: Stage, step: ScheduleStep, turn: Turn) -> list[Call]:
        key = (step, turn.worker, len(turn.tile))
        if key in self._same_for_every_tile:
            return self._same_for_every_tile[key]
        tape = self._tape(stage, self._arenas.at_least(self._scratch, "scratch", turn.worker))
        self._record(tape, step, (step.pieces[turn.share],) if stage.split else step.pieces, turn)
        if self._stays_in_own_arena(step):
            self._same_for_every_tile[key] = tape.calls
        return tape.calls

    def _stays_in_own_arena(self, step: ScheduleStep) -> bool:
        """Then every tile lies in the same bytes, and one recording serves them all."""
        if step.kernel.algorithm in (Algorithm.LOAD, Algorithm.STORE) or step.node.sums_batch:
            return False
        values = (node for node in (step.node, *step.operands) if node.batched)
        return not any(self.schedule.places[node].buffer.shared for node in values)

    def _tape(self, stage: Stage, scratch: Array) -> Tape:
        return Tape(scratch, self._spreads[stage], self.schedule.target)

    def _scratch_needed(self, stage: Stage) -> int:
        """Kernels take scratch memory as they go, so a trial on the first tile measures it."""
        tape = self._tape(stage, np.empty(0, np.float32))
        # Only a share's later tiles need room for their sums besides the subtotal.
        alone = self.schedule.tile_count(stage) == self.schedule.shares(stage)
        turn = Turn(0, 0, self.schedule.tiles(stage, 0)[0], first=alone)
        for step in stage.steps:
            self._record(tape, step, step.pieces, turn)
        return tape.scratch_needed

    def _record(
        self, tape: Tape, step: ScheduleStep, pieces: tuple[Piece, ...], turn: Turn
    ) -> None:
        algorithm, samples = step.kernel.algorithm, turn.samples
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
        place = self.schedule.places[node]
        whole = place.whole.type
        if place.buffer.shared:
            arena = self._arenas.at_least(self._shared, "shared")
            held, samples = self.schedule.batch, turn.samples
        else:
            arena = self._arenas.at_least(self._own, "own", turn.worker)
            held, samples = len(turn.tile), slice(None)
        cells = arena[place.buffer.offset // 4 :][: held * whole.size]
        value = in_order(cells.reshape, (held, *whole.shape), whole.layout.order(whole.rank))
        return value[samples, place.first_channel : place.first_channel + node.shape[0]]


def _load(port: Port, name: str, samples: slice, piece: Piece, out: Array) -> None:
    """This one copy also converts to float32 and to the input's layout."""
    for target, cells in copy_parts(out, part_of(port.inputs[name][samples], piece)):
        np.copyto(target, cells)


def _store(port: Port, name: str, samples: slice, value: Array) -> None:
    np.copyto(port.outputs[name][samples], value)
