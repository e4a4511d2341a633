"""Price charts: their pixels, the files that they come from, and their splits."""

from pathlib import Path

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data

import dlfc
from dlfc.runtime.data import load_dataset
from dlfc.runtime.data.prices.charts import chart, charts_of
from dlfc.runtime.data.prices.reading import Prices, read_prices
from dlfc.runtime.data.splits import limited, with_validation
from support.command_line import dlfc_command
from support.networks import EXAMPLES, ROOT

GOOGLE = get_sample_data("goog.npz")["price_data"].tolist()
HEADINGS = "Date,Open,High,Low,Close,Volume,Adj Close"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plain(row):
    return ",".join(map(str, row))


def saved(lines):
    Path("prices.csv").write_bytes("\r\n".join(lines).encode())
    return Path("prices.csv")


def charts(lines, days=5, tell=print):
    return charts_of(read_prices(saved(lines), tell), days, days, tell)


def inked(image, column):
    return np.flatnonzero(image[:, column]).tolist()


def test_a_chart_pixel_by_pixel():
    """Prices run from 100 to 124, so the price p is in row 124 − p. Day 3 lacks its open."""
    window = Prices(
        dates=np.arange(5),
        open=np.array([101, 104, 110, np.nan, 120]),
        high=np.array([104.0, 111, 113, 121, 124]),
        low=np.array([100.0, 103, 109, 111, 119]),
        close=np.array([103.0, 110, 112, 120, 122]),
        volume=np.array([600.0, 300, 0, 100, 490]),
    )
    expected = np.zeros((32, 15), np.uint8)
    expected[[23, 20, 14, 4], [0, 3, 6, 12]] = 255  # opens
    expected[[21, 14, 12, 4, 2], [2, 5, 8, 11, 14]] = 255  # closes
    for column, top, bottom in [(1, 20, 24), (4, 13, 21), (7, 11, 15), (10, 3, 13), (13, 0, 5)]:
        expected[top : bottom + 1, column] = 255
    for column, height in [(1, 6), (4, 3), (10, 1), (13, 5)]:
        expected[32 - height :, column] = 255
    expected[22, 1:8] = 255  # the average is level for three days, and then climbs a row a column
    expected[[21, 20, 19, 18, 17, 16], range(8, 14)] = 255
    np.testing.assert_array_equal(chart(window, np.array([102.0, 102, 102, 105, 108])), expected)


def test_the_first_chart_of_a_real_history():
    """25 to 31 August 2004. The highest price is 108.62 and the lowest 102.01, so p is in row
    (108.62 − p) × 24 / 6.61. The averages are 105.784, 107.298, 106.866, 105.388 and 104.888."""
    made = charts([HEADINGS, *map(plain, GOOGLE)])
    image = made.images[0, 0]
    assert str(made.days[0]) == "2004-08-31"
    # Opens: 104.96, 104.95, 108.10, 105.28, 102.30. Closes: 106.00, 107.91, 106.15, 102.01, 102.37.
    assert image[[13, 13, 2, 12, 23], range(0, 15, 3)].all()
    assert image[[10, 3, 9, 24, 23], range(2, 15, 3)].all()
    # Day 1: 108.00 to 103.88, and the largest volume. Day 5: its average, 103.71 to 102.16, and
    # a volume of 6 × 2,461,400 / 4,598,900 = 3.2 rows.
    assert inked(image, 1) == [*range(2, 18), *range(26, 32)]
    assert inked(image, 13) == [14, *range(18, 24), 29, 30, 31]
    assert inked(image, 0) == [13]
    assert not made.rises[0]  # 102.30 on 8 September


def european(row):
    cells = [f"{value:.2f}".replace(".", ",") for value in row[1:5]]
    return ";".join([f"{row[0]:%d.%m.%Y}", *cells, f"{row[5]:,}".replace(",", ".")])


def split_later(row):
    """As if the first 30 days had been before a split of 4 for 1."""
    factor = 4 if row in GOOGLE[:30] else 1
    return plain([row[0], *(factor * price for price in row[1:5]), *row[5:]])


ROWS = GOOGLE[:60]
SAVED = {
    "newest first": [HEADINGS, *map(plain, ROWS[::-1])],
    "joined downloads": [HEADINGS, *map(plain, ROWS[:40] + ROWS[30:])],
    "an empty adjusted close": [HEADINGS, *(plain([*row[:6], ""]) for row in ROWS)],
    "a split": [HEADINGS, *map(split_later, ROWS)],
    "European": ["\ufeffGOOG;;", "", "Date;Open;High;Low;Close;Volume", *map(european, ROWS), ";;"],
    "dollars": [
        "Date,Close/Last,Volume,Open,High,Low",
        *(f'{d:%m/%d/%y},${c},"{v:,}",${o},${h},${low}' for d, o, h, low, c, v, _ in ROWS),
        "Data is delayed",
    ],
    "words": [
        "Date,Price,Open,High,Low,Vol.",
        *(f'"{d:%b %d, %Y}",{c},{o},{h},{low},{v / 1e6}M' for d, o, h, low, c, v, _ in ROWS),
    ],
    "three rows of headings": [
        *("Price,Close,High,Low,Open,Volume", "Ticker" + ",GOOG" * 5, "Date,,,,,"),
        *(f"{d} 00:00:00-04:00,{c},{h},{low},{o},{v}" for d, o, h, low, c, v, _ in ROWS),
    ],
    "angle brackets": [
        "<TICKER>\t<DATE>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<VOL>",
        *("\t".join(map(str, ["GOOG", f"{row[0]:%Y%m%d}", *row[1:6]])) for row in ROWS),
    ],
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(form):
    clean, made = charts([HEADINGS, *map(plain, ROWS)]), charts(SAVED[form])
    for name, array in vars(clean).items():
        np.testing.assert_array_equal(getattr(made, name), array)


def test_gaps():
    lines = [plain(row) for row in GOOGLE[:40] + GOOGLE[100:140]]
    lines[20] = f"{GOOGLE[20][0]}" + ",null" * 6
    notes = []
    made = charts([HEADINGS, *lines], tell=notes.append)
    assert len(made.images) == 2 * (40 - 13) - 2  # day 20 neither starts nor ends a label
    assert any("break" in note for note in notes)
    image = made.images[made.days == np.datetime64(GOOGLE[21][0])][0, 0]
    assert len(inked(image, 10)) <= 2  # only the average passes through that day


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "no column Open"),
        (["Date,Close", "2020-01-01,3"], "no column Open, High or Low"),
        ([HEADINGS], "no rows"),
        ([HEADINGS, *map(plain, ROWS[:13])], "takes 14 days"),
        ([HEADINGS, *map(plain, GOOGLE[::5])], "give daily prices"),
        ([HEADINGS, *map(plain, ROWS), "2004-08-19,1,1,1,1,1,1"], "different rows for 2004-08-19"),
        ([HEADINGS, *map(plain, ROWS), "2005-02-30,1,1,1,1,1,1"], ":62: cannot read `2005-02-30`"),
        ([HEADINGS, *map(plain, ROWS), "2005-02-03,1,oops,1,1,1,1"], ":62: `High` holds `oops`"),
        ([HEADINGS, *map(plain, ROWS), "2005-02-03,1,1,1,1,1,000,1"], "quotation marks"),
        ([HEADINGS, "01/02/2020,1,1,1,1,1,1"], "the day or the month"),
    ],
)
def test_bad_files(lines, message):
    with pytest.raises(dlfc.Error, match=message):
        charts(lines)


@pytest.mark.parametrize(("days", "limit"), [(5, None), (20, None), (20, 400), (60, None)])
def test_no_day_is_shared_between_training_validation_and_testing(days, limit):
    saved([HEADINGS, *map(plain, GOOGLE)])
    dlfc_command("charts", "prices.csv", "--days", days, "-o", "charts.npz")
    assert Path("charts-preview.png").exists()
    data = load_dataset("charts.npz", dlfc.load(EXAMPLES / f"ohlc{days}.dl").program, tell=print)
    train, validation = with_validation(limited(data.train, limit), 0.1)
    assert data.classes == ("down", "up")
    # Chart i reads the days from i, for its average, to i + 3·days − 2, for its label.
    for earlier, later in [(train, validation), (validation, data.test)]:
        assert earlier.rows.max() + 3 * days - 2 < later.rows.min()


@pytest.mark.parametrize(
    "form",
    ["XYZ.{}", "{}_XYZ", "BRK-B {}", "LOW.{}", "{} OPEN", "7203.T.{}", "\"('{}', '^GSPC')\""],
)
def test_a_ticker_beside_each_heading(form):
    """`LOW` and `OPEN` are real tickers."""
    date, *others = HEADINGS.split(",")
    rows = [plain((*row[:-1], row[-1] / (1 + day % 2))) for day, row in enumerate(GOOGLE[:40])]
    expected = charts([HEADINGS, *rows])
    found = charts([",".join([date, *map(form.format, others)]), *rows])
    assert np.array_equal(found.images, expected.images)
    assert np.array_equal(found.rises, expected.rises)


@pytest.mark.parametrize("tickers", [("A", "B"), ("7203", "6758")])
def test_two_tickers_are_refused(tickers):
    names = [f"{ticker}.{name}" for ticker in tickers for name in HEADINGS.split(",")[1:]]
    with pytest.raises(dlfc.Error, match="several columns of closes"):
        charts([plain(["Date", *names]), *(plain(row + row[1:]) for row in GOOGLE[:40])])


def test_a_second_set_of_adjusted_prices_is_no_ticker():
    headings = f"{HEADINGS},Adj. Open,Adj. High,Adj. Low"
    found = charts([headings, *(plain((*row, 1, 1, 1)) for row in GOOGLE[:40])])
    assert np.array_equal(found.images, charts([HEADINGS, *map(plain, GOOGLE[:40])]).images)


def test_a_file_with_a_ticker_gives_the_charts_of_one_without():
    for name in ("plain", "with_ticker"):
        prices = ROOT / "tests/recorded/prices" / f"prices_{name}.csv"
        shown = dlfc_command("charts", prices, "--days", 5, "-o", f"{name}.npz").stdout
        assert shown.startswith("17 charts")
    with np.load("plain.npz") as expected, np.load("with_ticker.npz") as found:
        assert all(np.array_equal(found[key], expected[key]) for key in expected)
