"""Which windows of a series can be used.

A network knows time only by the place of a row in its window. So a window and its horizon must not
cross a *hole*: a stretch of time whose rows are missing.
"""

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted, shorten
from dlfc.runtime.data.dataset import ReadOptions
from dlfc.runtime.data.forecast import Forecast, Spacing
from dlfc.runtime.data.formats.table_series import IN_FILE_ORDER, Series, Times

DAY = 86_400
UNEVEN = 1.5  # times the usual step. Months differ by less, and one missing row makes it 2
LONG_WEEKEND = 5 * DAY  # from the Thursday before Easter to the Tuesday after it
RARE_WEEKENDS = 0.01  # of the rows


def spacing_for(series: Series, name: str, known: Forecast | None) -> Spacing | None:
    """The table's own, which must be about that of training."""
    trained = known.spacing if known else None
    if not series.times or len(series.inputs) < 2:
        return trained
    times, steps = series.times.values, np.diff(series.times.values)
    usual = float(np.quantile(steps, 0.5, method="lower"))
    if trained:
        if usual > trained.longest or usual * UNEVEN < trained.usual:
            apart = (_duration(each, series.times) for each in (usual, trained.usual))
            raise Error(
                "the rows of {} are {} apart, but those of training were {}".format(name, *apart),
                help="give a table with the same step, or train again",
            )
        return trained
    # Markets and offices close. The first of all days was a Monday, so 6 and 0 are the weekend.
    weekends = np.isin(times // DAY % 7, (6, 0)).mean()
    are_workdays = series.times.are_dates and usual == DAY and weekends < RARE_WEEKENDS
    return Spacing(usual, LONG_WEEKEND if are_workdays else UNEVEN * usual)


def usable_ends(series: Series, name: str, forecast: Forecast, options: ReadOptions) -> np.ndarray:
    """The last row of each window that has no hole, and has all its targets."""
    rows, length, horizon = len(series.inputs), forecast.length, forecast.horizon
    ends = np.arange(length - 1, rows - horizon)
    if not len(ends):
        raise too_few_windows(series, name, forecast, 0)
    holes, (start, column) = _holes(series, forecast.spacing), _first_full_row(series, options)
    lacks_a_target = np.isnan(series.targets).any(axis=1)
    first_targets = np.isnan(series.targets).argmin(axis=0).max()  # the baseline repeats one
    faults = {
        "end before a target has a value": ends < first_targets,
        f"start before `{column}` has a value": ends - length + 1 < start,
        "have a gap among their targets": _any(
            lacks_a_target, ends + forecast.ahead[0], ends + horizon
        ),
    }
    if holes.any():
        where = f"cross a hole in time, such as the one {_hole(series, int(holes.argmax()))}"
        faults[where] = _any(holes, ends - length + 2, ends + horizon)
    for fault, has_it in faults.items():
        if count := int(has_it.sum()):
            options.tell(
                f"{name}: {count:,} of {len(ends):,} windows are left out, since they {fault}"
            )
    usable: np.ndarray = ends[~np.logical_or.reduce(list(faults.values()))]
    if not len(usable):
        raise too_few_windows(series, name, forecast, 0)
    return usable


def too_few_windows(series: Series, name: str, forecast: Forecast, usable: int) -> Error:
    """One window to train on and one to test, a horizon apart, take length + 2 × horizon rows."""
    rows, length, horizon = len(series.inputs), forecast.length, forecast.horizon
    needs = f"a window of {length:,} and a horizon of {horizon:,}"
    help = "give a longer history, or shorten the window or the horizon"
    if series.times and _holes(series, forecast.spacing).any():
        help += "; or, " + IN_FILE_ORDER.format(series.times.column)
    if rows < length + horizon:
        message = f"{name} has {counted(rows, 'row')}, but {needs} need {length + horizon:,}"
    elif not usable:
        message = f"{name} has no {length + horizon:,} consecutive whole rows, which {needs} need"
    else:
        message = (
            f"{name} gives {counted(usable, 'sample')} for {needs}: too few to train on some, "
            "and to test on others that begin a horizon later"
        )
    return Error(message, help=help)


def check_last_window(series: Series, name: str, length: int, options: ReadOptions) -> None:
    start = len(series.inputs) - length
    if start < 0:
        raise Error(
            f"{name} has {counted(len(series.inputs), 'row')}, but a window needs {length:,}",
            help="give a longer history",
        )
    first, column = _first_full_row(series, options)
    if first > start:
        raise Error(
            f"`{column}` of {name} has no value yet where the last {length:,} rows begin",
            help="fill that cell, or give a longer history",
        )
    holes = _holes(series, spacing_for(series, name, options.forecast))
    for row in np.flatnonzero(holes[start + 1 :])[-1:]:
        raise Error(
            f"the last {length:,} rows of {name} have a hole in time, "
            + _hole(series, start + 1 + row),
            help="add a row for each missing time; an empty cell takes the value before it",
        )


def _any(flags: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """For each range of rows, whether one of them is flagged."""
    counts = np.concatenate([[0], np.cumsum(flags)])
    return np.asarray(counts[last + 1] > counts[first])


def _holes(series: Series, spacing: Spacing | None) -> np.ndarray:
    """For each row, whether it comes after a hole, or much too soon."""
    if not series.times or not spacing:
        return np.zeros(len(series.inputs), bool)
    steps = np.diff(series.times.values)
    return np.concatenate([[False], (steps > spacing.longest) | (steps * 2 <= spacing.usual)])


def _hole(series: Series, row: int) -> str:
    assert series.times
    before, after = (shorten(cell, 40) for cell in series.times.cells[row - 1 : row + 1])
    return f"from {before} to {after}"


def _first_full_row(series: Series, options: ReadOptions) -> tuple[int, str]:
    """Before it, a gap has no earlier value to take. The name is of the last column to start."""
    raw, encoding = series.inputs, options.encoding
    starts = [(0, "")]
    for place, name in enumerate(raw.names):
        is_carried = encoding.columns[place].carried if encoding else place not in raw.fills
        if is_carried:
            known = np.flatnonzero(~np.isnan(raw.values[:, place]))
            starts.append((int(known[0]) if len(known) else len(raw), name))
    return max(starts)


def _duration(step: float, times: Times) -> str:
    if not times.are_dates:
        return f"{step:g}"
    units = {"day": DAY, "hour": 3600, "minute": 60}
    unit = next((unit for unit, size in units.items() if step % size == 0), "second")
    return f"{step / units.get(unit, 1):g} {unit}{'' if step == units.get(unit, 1) else 's'}"
