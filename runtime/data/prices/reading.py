"""Reading a daily price history: in order, a row for each day, and adjusted for splits."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from pathlib import Path

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted, listed
from dlfc.runtime.data.cells import Cell, Row, amounts_of, decimal_mark, is_number
from dlfc.runtime.data.formats.dates import dates_of
from dlfc.runtime.data.formats.table_layout import split_rows, trimmed
from dlfc.runtime.data.formats.table_text import csv_lines
from dlfc.runtime.data.formats.tables import SAMPLED_LINES
from dlfc.runtime.data.notes import Tell

DATE_LIKE = re.compile(r"([A-Za-z]{3,9}\W+)?\d")
PRICES = ("open", "high", "low", "close")
SPELLINGS = {  # in lower case and with only their letters; the likeliest first
    "date": ("date", "tradedate", "datetime", "timestamp", "time", "day"),
    "open": ("open", "openprice", "pxopen"),
    "high": ("high", "highprice", "pxhigh"),
    "low": ("low", "lowprice", "pxlow"),
    "close": ("close", "closelast", "closeprice", "pxlast", "last", "price"),
    "adjusted close": ("adjclose", "adjustedclose", "closeadj", "adjusted"),
    "volume": ("volume", "vol", "pxvolume"),
}
MOST_WORDS = 8  # of a heading; a longer cell is a sentence, and would be slow to search

USUAL_GAP = np.timedelta64(4, "D")  # more than a weekend, less than a week
SPLIT_LIKE = 1.8  # a close that changes by this factor overnight


@dataclass(frozen=True)
class Prices:
    """NaN is a missing value."""

    dates: np.ndarray
    open: np.ndarray
    high: np.ndarray
    low: np.ndarray
    close: np.ndarray
    volume: np.ndarray

    def __len__(self) -> int:
        return len(self.dates)

    def __getitem__(self, days: slice) -> "Prices":
        return Prices(*(column[days] for column in vars(self).values()))


def read_prices(path: Path, tell: Tell) -> Prices:
    dates, columns = _by_day(*_read_columns(path), path)
    columns = {name: values for name, values in columns.items() if (values > 0).any()}
    if empty := [name for name in PRICES if name not in columns]:
        raise Error(f"the `{empty[0]}` column of {path} holds no prices")
    if "volume" not in columns:
        tell(f"{path} has no volume, so the charts' lower part stays empty")
    volume = columns.pop("volume", np.zeros(len(dates)))
    columns = {name: np.where(values > 0, values, np.nan) for name, values in columns.items()}
    adjusted = columns.get("adjusted close", columns["close"])
    factor = adjusted / columns["close"] if "adjusted close" in columns else 1
    bars = [columns[name] * factor for name in PRICES[:3]]
    if gaps := int(np.isnan(np.stack([*bars, adjusted])).any(axis=0).sum()):
        tell(f"{path}: a price is missing or not above 0 on {counted(gaps, 'day')}")
    jumps = np.abs(np.diff(np.log(adjusted))) > np.log(SPLIT_LIKE)
    if jumps.any() and "adjusted close" not in columns:
        tell(f"{path}: the close jumps on {dates[1:][jumps][0]}; for a split, add `Adj Close`")
    return Prices(dates, bars[0], bars[1], bars[2], adjusted, volume)


def _by_day(
    dates: np.ndarray, columns: dict[str, np.ndarray], path: Path
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A row that is repeated exactly, as where two downloads were joined, counts once."""
    days, firsts, day_of_row = np.unique(dates, return_index=True, return_inverse=True)
    for values in columns.values():
        differs = ~np.isclose(values, values[firsts][day_of_row], rtol=0, atol=0, equal_nan=True)
        if differs.any():
            raise Error(
                f"{path} has different rows for {dates[differs][0]}",
                help="give the daily prices of one security",
            )
    if len(days) > 1 and (gap := np.median(np.diff(days))) > USUAL_GAP:
        raise Error(f"the rows of {path} are about {gap} apart", help="give daily prices")
    return days, {name: values[firsts] for name, values in columns.items()}


def _read_columns(path: Path) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The dates and the other known columns, in the order of the file's rows."""
    with csv_lines(path) as lines:
        first_lines = list(islice(lines, SAMPLED_LINES))
        delimiter, (start, headings) = _find_headings(first_lines, path)
        rows = split_rows(chain(first_lines, lines), delimiter)
        places = {"date": 0} | _places(headings)
        cells = _cells((row for row in rows if row[0] > start), places, len(headings), path)
    dates = dates_of(cells.pop("date"), path)
    mark = decimal_mark((text for name in PRICES for _, text in cells[name]), delimiter)
    return dates, {
        n: amounts_of(each, mark, headings[places[n]], path) for n, each in cells.items()
    }


def _letters(text: str) -> str:
    return re.sub("[^a-z]", "", text.lower())


def _securities(headings: list[str]) -> dict[str, dict[str, int]]:
    """Where the known columns are, for each ticker that stands before or after their names.

    `LOW.Open` could be the open of `LOW` or the low of `Open`, so it is listed under both. Only a
    real ticker will have all four prices. Headings without one are under the empty name.
    """
    spelled: dict[str, dict[str, int]] = {"": {}}
    for column, heading in enumerate(headings):
        spelled[""].setdefault(_letters(heading), column)
        words = re.findall(r"[^\W_]+", heading.lower())[:MOST_WORDS]
        for cut in range(1, len(words)):
            first, second = " ".join(words[:cut]), " ".join(words[cut:])
            for ticker, name in ((first, second), (second, first)):
                spelled.setdefault(ticker, {}).setdefault(_letters(name), column)
    return {ticker: _known(columns) for ticker, columns in spelled.items()}


def _known(columns: dict[str, int]) -> dict[str, int]:
    found = {name: [columns[s] for s in each if s in columns] for name, each in SPELLINGS.items()}
    return {name: places[0] for name, places in found.items() if places}


def _has_prices(places: dict[str, int]) -> bool:
    return all(name in places for name in PRICES)


def _places(headings: list[str]) -> dict[str, int]:
    """The date, and perhaps the volume, may lack the ticker that the prices have."""
    securities = _securities(headings)
    return securities[""] | next(filter(_has_prices, securities.values()), {})


def _check_one_security(headings: list[str], path: Path) -> None:
    securities, close = _securities(headings), headings[_places(headings)["close"]]
    # Beside plain prices, a full set such as `Adj. Open` to `Adj. Close` is no second security.
    tickers = [name for name, places in securities.items() if _has_prices(places)]
    if "" in tickers:
        tickers = [name for name in tickers if not _letters(name)]  # as in `7203.Close`
    closes = {securities[name]["close"] for name in tickers} | {headings.index(close)}
    if headings.count(close) > 1 or len(closes) > 1:
        raise Error(f"{path} has several columns of closes", help="give one security's prices")


def _find_headings(lines: list[str], path: Path) -> tuple[str, Row]:
    """The row with the most of the four prices. What stands above it is a title."""
    rows = [(delimiter, row) for delimiter in ",;\t|" for row in split_rows(lines, delimiter)]
    found = [set(PRICES) & set(_places(cells)) for _, (_, cells) in rows]
    best = max(found, key=len, default=set())
    if missing := [name.title() for name in PRICES if name not in best]:
        raise Error(
            f"{path} has no column {listed(missing, 'or')}",
            help="give a CSV file with the headings Date, Open, High, Low, Close and Volume",
        )
    delimiter, (line, headings) = rows[found.index(best)]
    _check_one_security(headings, path)
    return delimiter, (line, trimmed(headings))


def _cells(
    rows: Iterable[Row], places: dict[str, int], width: int, path: Path
) -> dict[str, list[Cell]]:
    def is_remark(row: Row) -> bool:
        """Such as a ticker's name below the headings, or a disclaimer below the table."""
        return not DATE_LIKE.match("".join(row[1][places["date"] :][:1]).strip())

    data = [(line, trimmed(cells)) for line, cells in dropwhile(is_remark, rows)]
    while data and is_remark(data[-1]) and not any(map(is_number, data[-1][1])):
        data.pop()
    if not data:
        raise Error(f"{path} has no rows with a date below its headings")
    for line, cells in data:
        if len(cells) > width:
            raise Error(
                f"{path}:{line} has {counted(len(cells), 'value')} for {counted(width, 'heading')}",
                help="a number or a date with a comma in it needs quotation marks",
            )
        cells += [""] * (width - len(cells))
    return {name: [(line, cells[place]) for line, cells in data] for name, place in places.items()}
