"""A recurrent cell's gates and state at each step, which its kernel does not keep."""

import numpy as np

from dlfc.compiler import ops
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.plain.sequence_kernels import cell_step, gates_of

GATE_NAMES: dict[ops.Cell, str] = {"rnn": "h", "gru": "rzn", "lstm": "ifgo"}  # as in PyTorch


def cell_history(
    op: ops.Recurrent, x: Array, w: Array, u: Array, b: Array, c: Array
) -> dict[str, Array]:
    """For one sample, T×D: each gate, the state `h` and an LSTM's state `c`, as T×units."""
    h = s = np.zeros(u.shape[1], x.dtype)
    order, steps = slice(None, None, -1 if op.reverse else 1), []
    with np.errstate(all="ignore"):
        for a in (x @ w.T + b)[order]:
            e = h @ u.T + c
            gates = dict(zip(GATE_NAMES[op.cell], gates_of(op.cell, a, e), strict=True))
            h, s = cell_step(op.cell, a, e, h, s)
            steps.append(gates | ({"c": s, "h": h} if op.cell == "lstm" else {"h": h}))
    return {name: np.stack([step[name] for step in steps[order]]) for name in steps[0]}
