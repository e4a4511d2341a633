"""What a forecaster is to predict: which columns, and how far ahead.

The output has steps × targets values, step by step. So its size and the number of targets give the
horizon. An output with room for one step may instead look any number of rows ahead.
"""

from dataclasses import replace
from math import prod

import numpy as np

from dlfc.compiler.autodiff.objective import first_output, last_computing_layer, natural_loss
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted, times
from dlfc.compiler.ir import Shape
from dlfc.compiler.ir.program import Layer, Program
from dlfc.runtime.data.dataset import ReadOptions
from dlfc.runtime.data.encoding import Encoding
from dlfc.runtime.data.forecast import Forecast
from dlfc.runtime.data.formats.table_series import Series
from dlfc.runtime.data.labels import quoted


def forecast_for(
    series: Series, name: str, layer: Layer | None, options: ReadOptions
) -> tuple[Forecast, Series, Shape]:
    """The forecast, the series with its targets, and the shape that they have in a sample."""
    program, known = options.program, options.forecast
    for place in series.inputs.texts:
        if (column := series.inputs.names[place]) in series.target_names:
            raise Error(f"`{column}` is forecast as an amount, so it cannot be categorical")
    if known:
        _check_as_trained(series, known, options.horizon)
        shape = first_output(program).shape if program else (known.steps * len(known.sources),)
        return known, series, shape
    assert program
    assert layer
    if not series.target_names:
        series = _with_usual_targets(series, name, first_output(program), options.horizon)
    if natural_loss(program) == "cross_entropy":
        raise Error(
            f"{program.name} gives the probabilities of classes, but a forecast is of amounts",
            last_computing_layer(program).span,
            help="end it with a dense layer; to classify windows, give them in an .npz file, "
            "as `x` of N × length × features and `y`",
        )
    steps = _steps(program, layer, series.target_names, options.horizon)
    forecast = Forecast(layer.shape[0], options.horizon or steps, steps, ())
    return forecast, series, first_output(program).shape


def sources(series: Series, encoding: Encoding, options: ReadOptions) -> tuple[int | None, ...]:
    """Where each target is among the features."""
    starts = np.cumsum([0, *(len(column.features) for column in encoding.columns)]).tolist()
    places = dict(zip(series.inputs.names, starts, strict=False))
    found = tuple(map(places.get, series.target_names))
    if options.forecast and options.encoding and found != options.forecast.sources:
        raise _other_targets(series)
    return found


def _check_as_trained(series: Series, known: Forecast, horizon: int | None) -> None:
    if horizon not in (None, known.horizon):
        raise Error(
            f"the weights were trained with a horizon of {known.horizon:,}, and not {horizon:,}",
            help="leave out --horizon; or train again, or with --reset on the last layer",
        )
    if len(series.target_names) != len(known.sources):
        raise _other_targets(series)


def _other_targets(series: Series) -> Error:
    return Error(
        f"the weights were not trained to forecast {quoted(series.target_names)}",
        help="leave out --target; or train again, or with --reset on the last layer",
    )


def _with_usual_targets(series: Series, name: str, output: Layer, horizon: int | None) -> Series:
    """Every column of numbers, if there is only one, or if the output has a place for each."""
    raw = series.inputs
    places = [place for place in range(len(raw.names)) if place not in raw.texts]
    names, count = tuple(raw.names[place] for place in places), len(places)
    if not names:
        raise Error(f"{name} has no column of numbers to forecast")
    if count > 1 and output.shape[-1] != count and output.shape != (count * (horizon or 1),):
        raise Error(
            f"{name} has {counted(count, 'column')} of numbers, and none is named as the target",
            notes=[f"they are {quoted(names)}"],
            help=f"name the column to forecast, as in --target {names[-1]}",
        )
    return replace(series, target_names=names, targets=raw.values[:, places].astype(np.float32))


def _steps(program: Program, layer: Layer, targets: tuple[str, ...], horizon: int | None) -> int:
    """How many steps the output has room for."""
    output, count = first_output(program), len(targets)
    shape, wanted = output.shape, f"{counted(count, 'target')} ({quoted(targets)})"
    steps, rest = divmod(prod(shape), count)
    is_sequence = output.result.type.is_sequence and shape[0] > 1
    one_answer = "`final=true` or `take(last)` before the last dense layer"
    if rest or (len(shape) > 1 and shape[-1] != count and (count > 1 or is_sequence)):
        raise Error(
            f"the output of {program.name} is {times(shape)}, which fits no horizon for {wanted}",
            output.span,
            notes=["it needs one value for each target at each step of the forecast"],
            help=f"put {one_answer}"
            if is_sequence
            else f"end it with dense({count * (horizon or max(1, steps))})",
        )
    if is_sequence and steps == layer.shape[0] and not horizon:
        raise Error(
            f"{program.name} answers at each of the window's {steps:,} steps, "
            "but a forecast comes after the last",
            output.span,
            help=f"put {one_answer}; or, if these are the next {steps:,} steps, "
            f"give --horizon {steps}",
        )
    if horizon and steps not in (1, horizon):
        raise Error(
            f"the output of {program.name} is {counted(steps, 'step')} of {wanted}, "
            f"but the horizon is {horizon:,}",
            output.span,
            help=f"leave out --horizon; or end it with dense({horizon * count}), or with "
            f"dense({count}) for the last of those steps alone",
        )
    return steps
