"""Dates and amounts as vendors and spreadsheets write them. A whole column decides how."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import shorten
from dlfc.runtime.inputs.table_cells import is_missing

Cell = tuple[int, str]  # its line, and its text

# After every separator has become a space.
DATE_FORMATS = (
    *("%Y %m %d", "%Y%m%d", "%Y %b %d"),
    *(f"{start} {year}" for start in ("%m %d", "%d %m") for year in ("%Y", "%y")),
    *(f"{start} {year}" for start in ("%d %b", "%b %d", "%d %B", "%B %d") for year in ("%Y", "%y")),
)
TIME_OF_DAY = re.compile(r"[T\s]\d{1,2}:\d\d.*")
DRESSING = re.compile(r"[\s$€£¥₹'’]")
THOUSANDS = re.compile(r"[1-9]\d{0,2}((,\d{3})+|(\.\d{3})+)")
MULTIPLES = {"": 1, "K": 1e3, "M": 1e6, "B": 1e9}


def dates_of(cells: Sequence[Cell], path: Path) -> np.ndarray:
    texts = [" ".join(re.findall(r"[^\W_]+", TIME_OF_DAY.sub("", text))) for _, text in cells]
    readings = {_leading_dates(texts, form) for form in DATE_FORMATS}
    whole = [reading for reading in readings if len(reading) == len(cells)]
    if not whole:
        line, text = cells[max(map(len, readings))]
        raise Error(
            f"{path}:{line}: cannot read `{shorten(text, 40)}` as a date"
            + " like those above it" * (line > cells[0][0]),
            help="write every date in one way, such as 2024-12-31",
        )
    if len(whole) > 1:
        raise Error(
            f"{path}: it is unclear whether `{cells[0][1]}` has the day or the month first",
            help="write the dates as 2024-12-31",
        )
    return np.array(whole[0], "datetime64[D]")


def _leading_dates(texts: Sequence[str], form: str) -> tuple[date, ...]:
    """As many as fit this format."""
    dates = []
    with suppress(ValueError):
        for text in texts:
            dates.append(datetime.strptime(text, form).date())
    return tuple(dates)


def decimal_mark(cells: Sequence[Cell], delimiter: str) -> str:
    """A number's last mark is decimal, unless it could be grouping thousands."""
    for _, text in cells:
        text = DRESSING.sub("", text)
        if (last := re.search(r"([.,])\d+$", text)) and not THOUSANDS.fullmatch(text):
            return last[1]
    return "," if delimiter == ";" else "."


def amounts_of(cells: Sequence[Cell], mark: str, heading: str, path: Path) -> np.ndarray:
    """Such as `$1,234.50` or `12,5M`. A missing one is NaN."""
    grouping = "," if mark == "." else "."
    number = rf"(\d{{1,3}}(?:[{grouping}]\d{{2,3}})*[{grouping}]\d{{3}}|\d+|(?=[{mark}]\d))"
    pattern = re.compile(rf"(-?{number}(?:[{mark}]\d*)?(?:E[+-]?\d\d?)?)([KMB]?)")
    values = np.full(len(cells), np.nan)
    for index, (line, text) in enumerate(cells):
        if is_missing(text):
            continue
        if len(text) > 40 or not (found := pattern.fullmatch(DRESSING.sub("", text).upper())):
            raise Error(
                f"{path}:{line}: `{heading}` holds `{shorten(text, 40)}`, which is not a number",
                notes=[f"the file's decimal mark is `{mark}`"],
            )
        values[index] = (
            float(found[1].replace(grouping, "").replace(",", ".")) * MULTIPLES[found[3]]
        )
    return values
