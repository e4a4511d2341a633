"""From a schedule to NumPy calls: every view is made here, once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from dlfc.compiler.ir import Node
from dlfc.compiler.ops import Input
from dlfc.compiler.schedule.plan import Algorithm, Piece, Schedule, Stage, Step
from dlfc.runtime.arrays import Array, aligned
from dlfc.runtime.scheduled.kernels.step import part_of, record_piece
from dlfc.runtime.scheduled.tape import Call, Spreads, Tape, copy_parts

Task = list[tuple[Step, list[Call]]]  # one share of a stage
MOST_EAGER_TASKS = 256  # beyond this, a thread binds a share when it first takes it


@dataclass
class Port:
    """The caller's arrays for the round that is running. Only loads and stores look here."""

    inputs: Mapping[str, np.ndarray] = field(default_factory=dict)
    outputs: Mapping[str, Array] = field(default_factory=dict)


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
    def __init__(
        self, schedule: Schedule, constant: Callable[[Node], Array], memory: Memory, port: Port
    ) -> None:
        self.schedule, self._memory, self._port = schedule, memory, port
        operands = (node for step in schedule.steps for node in step.operands)
        self._constants = {node: constant(node) for node in operands if not node.batched}
        self._spreads: Spreads = {}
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

    def task(self, stage: Stage, worker: int, share: int) -> Task:
        """The calls for one tile, or one piece of a split stage, on one thread's own buffers."""
        if (stage, worker, share) not in self._tasks:
            tile = self.schedule.tile(stage, 0 if stage.split else share)
            self._tasks[stage, worker, share] = [
                (
                    step,
                    self._calls(
                        step, (step.pieces[share],) if stage.split else step.pieces, worker, tile
                    ),
                )
                for step in stage.steps
            ]
        return self._tasks[stage, worker, share]

    def _calls(self, step: Step, pieces: tuple[Piece, ...], worker: int, tile: range) -> list[Call]:
        key = (step, worker, len(tile))
        if key in self._same_for_every_tile:
            return self._same_for_every_tile[key]
        tape = self._tape(self._memory.arena("scratch", worker, self._scratch))
        self._record(tape, step, pieces, worker, tile)
        places = (
            self.schedule.places[node] for node in (step.node, *step.operands) if node.batched
        )
        at_port = step.kernel.algorithm in (Algorithm.LOAD, Algorithm.STORE)
        if not at_port and not any(place.buffer.shared for place in places):
            self._same_for_every_tile[key] = tape.calls
        return tape.calls

    def _tape(self, scratch: Array) -> Tape:
        return Tape(scratch, self._spreads, self.schedule.target)

    def _trial(self, stage: Stage) -> int:
        tape = self._tape(np.empty(0, np.float32))
        for step in stage.steps:
            self._record(tape, step, step.pieces, 0, self.schedule.tile(stage, 0))
        return tape.scratch_needed

    def _record(
        self, tape: Tape, step: Step, pieces: tuple[Piece, ...], worker: int, tile: range
    ) -> None:
        algorithm, samples = step.kernel.algorithm, slice(tile.start, tile.stop)
        if algorithm is Algorithm.VIEW:
            return
        out = self._view(step.node, worker, tile)
        arrays = [self._view(node, worker, tile) for node in step.operands]
        for piece in pieces:
            if algorithm is Algorithm.STORE:
                tape.add(_store, self._port, step.output, samples, out)
            elif isinstance(step.node.op, Input):
                tape.add(_load, self._port, step.node.op.key, samples, piece, part_of(out, piece))
            else:
                record_piece(tape, step, piece, arrays, out)

    def _view(self, node: Node, worker: int, tile: range) -> Array:
        """A tile of a value as N×C×H×W. Its strides carry its layout."""
        if not node.batched:
            return self._constants[node]
        place = self.schedule.places[node]
        shared, whole = place.buffer.shared, place.whole.type
        arena = self._memory.arena(
            *(("shared", 0) if shared else ("own", worker)), self._elements[shared]
        )
        shape = (self.schedule.batch if shared else len(tile), *whole.shape)
        order = whole.layout.order(whole.rank)
        cells = arena[place.buffer.offset // 4 :][: shape[0] * whole.size]
        value = cells.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))
        samples = slice(tile.start, tile.stop) if shared else slice(None)
        return value[samples, place.first_channel : place.first_channel + node.shape[0]]


def _load(port: Port, name: str, samples: slice, piece: Piece, out: Array) -> None:
    """This one copy also converts to float32 and to the input's layout."""
    for target, cells in copy_parts(out, part_of(port.inputs[name][samples], piece)):
        np.copyto(target, cells)


def _store(port: Port, name: str, samples: slice, value: Array) -> None:
    np.copyto(port.outputs[name][samples], value)
