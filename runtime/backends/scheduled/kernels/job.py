"""What a kernel is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dlfc.compiler.ir.op import OpTable
from dlfc.compiler.schedule.plan import Kernel, Piece
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.scheduled.tape import Tape


@dataclass
class Job:
    """One piece of one op, for one tile. Each array has its type's shape, whatever its layout.

    A kernel writes `out`. Where scratch memory is quicker, it may write that and return it. The
    ops fused after it then move the result to `out` at no extra cost.
    """

    tape: Tape
    op: Any
    kernel: Kernel
    x: Array  # the whole first input
    operands: Sequence[Array]  # the others
    out: Array  # only this piece
    piece: Piece
    bias: Array | None = None  # a kernel that adds it sets this to None

    @property
    def first_row(self) -> int:
        return self.piece.rows.start if self.piece.rows else 0

    @property
    def first_channel(self) -> int:
        return self.piece.channels.start if self.piece.channels else 0

    @property
    def own_steps(self) -> Array:
        """The piece's part of x, for an op that takes each step of a sequence alone."""
        rows = self.piece.rows
        return self.x[:, rows.start : rows.stop] if rows else self.x

    @property
    def rows(self) -> range:
        return range(self.first_row, self.first_row + self.out.shape[2])


DIRECT: OpTable[Array | None] = OpTable("scheduled kernel")  # for ops that have just one
direct = DIRECT.register
