"""A daily price history: in order, a row for each day, and adjusted for splits and dividends."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted
from dlfc.runtime.data.notes import Tell
from dlfc.runtime.data.prices.price_file import PRICES, read_columns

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
    dates, columns = _by_day(*read_columns(path), path)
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
