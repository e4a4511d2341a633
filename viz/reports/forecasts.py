"""A forecast as text: a row for each step, and a column for each target."""

from collections.abc import Sequence

import numpy as np

from dlfc.compiler.base.notation import printable, shorten
from dlfc.viz.reports.columns import ruled
from dlfc.viz.reports.training import LONGEST_NAME


def forecast_lines(
    title: str, values: np.ndarray, ahead: Sequence[int], targets: Sequence[str]
) -> list[str]:
    by_step = zip(ahead, values.reshape(len(ahead), len(targets)), strict=True)
    rows = [["Step", *(shorten(name, LONGEST_NAME) for name in targets)]]
    rows += [[f"+{step}", *map(_value, row)] for step, row in by_step]
    return [printable(title), *ruled(rows, ">" * len(rows[0]))]


def _value(value: float) -> str:
    """Six figures, but a large amount is written out."""
    return f"{value:.0f}" if 1e6 <= abs(value) < 1e12 else f"{value:#.6g}".rstrip(".")
