"""What a forecaster is to learn, and the lines that say so before it trains."""

import numpy as np

from dlfc.compiler.autodiff import natural_loss, objective_for
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted
from dlfc.compiler.ir.program import Program
from dlfc.runtime.data.dataset import Dataset
from dlfc.runtime.data.labels import quoted
from dlfc.runtime.data.windows import futures_of
from dlfc.runtime.training.task import Task, check_values
from dlfc.runtime.weights.record import Record


def forecast_task(program: Program, data: Dataset, loss: str | None) -> Task:
    """The targets are amounts, even where they are whole numbers that could pass for classes."""
    objective = objective_for(program, loss or natural_loss(program) or "squared_error")
    if objective.loss == "cross_entropy":
        raise Error("a forecast is of amounts, so it cannot use cross_entropy", help="omit --loss")
    futures = futures_of(data.train)
    assert futures
    columns = futures.windows.targets
    check_values(program, objective, columns[~np.isnan(columns)])
    return Task(objective)


def forecast_plan(record: Record) -> list[str]:
    if not (forecast := record.forecast) or not record.encoding:
        return []
    when = (
        f"{counted(forecast.horizon, 'row')} later"
        if forecast.steps == 1
        else f"in each of the next {forecast.steps:,}"
    )
    lines = [
        f"A sample reads {counted(forecast.length, 'row')}, "
        f"and forecasts {quoted(record.targets or ())} {when}."
    ]
    if not record.rule.by:
        lines.append("No column gives the time, so the first row is taken for the earliest.")
    origins = record.input_scaling.origins if record.input_scaling else ()
    if drifting := [record.encoding.features[place] for place in origins if place is not None]:
        lines.append(f"What drifts is measured from each window's last row: {quoted(drifting)}.")
    return lines
