"""The data of the Gates tab: each recurrent cell's gates and state over time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dlfc.viz.explorer.steps import MOST_STEPS, encoded, steps_data
from dlfc.viz.reports.steps import NamedSteps

MOST_VALUES = 2**19  # of all the cells together


@dataclass(frozen=True)
class Cell:
    layer: str
    kind: str  # `lstm`
    level: int  # in the layer's stack
    reverse: bool
    steps: NamedSteps
    history: Mapping[str, np.ndarray]  # each gate and state, as steps × units


def gates_data(cells: Sequence[Cell]) -> list[dict[str, Any]] | None:
    for_a_unit = sum(len(cell.history) * min(len(cell.steps), MOST_STEPS) for cell in cells)
    return [_cell(cell, max(MOST_VALUES // for_a_unit, 1)) for cell in cells] or None


def _cell(cell: Cell, most_units: int) -> dict[str, Any]:
    steps, units = cell.history["h"].shape
    shown = min(steps, MOST_STEPS)
    return {
        "layer": cell.layer,
        "kind": cell.kind,
        "level": cell.level,
        "reverse": cell.reverse,
        "steps": steps_data(cell.steps, range(shown)),
        "units": min(units, most_units),
        "of": units,
        # A cell that reads backwards comes to the last step that is shown from the one beyond it.
        "beyond": {
            name: encoded(values[shown : shown + 1, :most_units], "<f4")
            for name, values in cell.history.items()
        },
        "values": {
            name: encoded(values[:shown, :most_units], "<f4")
            for name, values in cell.history.items()
        },
    }
