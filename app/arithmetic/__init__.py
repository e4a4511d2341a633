"""One forward and backward pass of a small network, with its arithmetic written out.

`step.py` runs the real graph and its backward pass, and every number comes from there. `rules.py`
and `losses.py` say how each number is written, and `sheet.py` puts the lines in order.
"""

import json
import math
from collections.abc import Mapping
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from dlfc.arithmetic.sheet import Sheet
from dlfc.arithmetic.step import Sample, check_size, run_step
from dlfc.compiler import ops
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import listed
from dlfc.compiler.ir.program import Program
from dlfc.viz.reports import arithmetic

WRITERS = {
    "text": arithmetic.as_text,
    "markdown": arithmetic.as_markdown,
    "latex": arithmetic.as_latex,
}
FORMATS = (*WRITERS, "json")
RATE = 0.1


class Trace:
    """`gradients` and `updated` go by weight name. Without a target they are empty."""

    def __init__(
        self,
        program: Program,
        weights: Mapping[str, np.ndarray],
        x: Sample,
        target: ArrayLike | None = None,
        loss: str | None = None,
        lr: float | None = None,
    ) -> None:
        check_size(program)
        if lr is not None and target is None:
            raise Error("a learning rate needs a target", help="give --target")
        rate = RATE if lr is None else lr
        if not (isinstance(rate, Real) and 0 < rate < math.inf):
            raise Error(f"the learning rate must be a positive number, and not {rate!r}")
        step = run_step(program, weights, x, target, loss)
        self.output: np.ndarray = step.values[step.output]
        self.loss: float | None = step.loss
        self.gradients: dict[str, np.ndarray] = {}
        self.updated: dict[str, np.ndarray] = {}
        for node in step.graph.nodes:
            if isinstance(node.op, ops.Weight) and node in step.deltas:
                self.gradients[node.op.key] = step.deltas[node]
                self.updated[node.op.key] = step.values[node] - rate * step.deltas[node]
        self._sections: list[arithmetic.Section] = list(Sheet(step).sections(rate, self.updated))

    def format(self, style: str = "text", *, blank: bool = False) -> str:
        """With `blank`, it is a worksheet: the answers are left out."""
        if style not in FORMATS:
            raise Error(f"there is no format `{style}`", help=f"choose {listed(FORMATS, 'or')}")
        if style != "json":
            return WRITERS[style](self._sections, blank)

        def numbers(array: np.ndarray) -> object:
            return (np.full(array.shape, None) if blank else array).tolist()

        found = {
            "output": numbers(self.output),
            "loss": None if blank else self.loss,
            "gradients": {name: numbers(each) for name, each in self.gradients.items()},
            "updated": {name: numbers(each) for name, each in self.updated.items()},
        }
        return json.dumps(found, indent=2)

    def __str__(self) -> str:
        return self.format()

    def _repr_markdown_(self) -> str:
        return self.format("markdown")
