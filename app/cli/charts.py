"""`dlfc charts`"""

from pathlib import Path

import click
import numpy as np

from dlfc.cli import options, terminal
from dlfc.cli.outputs import check_outputs
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import write_whole
from dlfc.compiler.base.notation import counted, times
from dlfc.runtime.data.prices import LABELS, Charts, charts_of
from dlfc.runtime.data.prices.drawing import ROWS
from dlfc.runtime.data.prices.prices import read_prices
from dlfc.viz import plots

PREVIEWED = 5  # of each label


@click.command("charts")
@click.argument("prices", type=options.PATH)
@click.option("--days", type=click.Choice(list(ROWS)), default=20, show_default=True)
@click.option(
    "--horizon",
    type=click.IntRange(1, 10_000),
    metavar="N",
    help="The label says whether the close is higher N trading days later. By default, --days.",
)
@click.option("-o", "--output", type=options.PATH, required=True, metavar="FILE.npz")
@options.picture_option("--preview", "a few charts here, and not in FILE-preview.png")
def command(
    prices: Path, days: int, horizon: int | None, output: Path, preview: Path | None
) -> None:
    """Turn a CSV file of daily prices into labelled images."""
    if output.suffix.lower() != ".npz":
        raise Error(f"{output} would be an .npz file under another name", help="end it in .npz")
    preview = preview or output.with_name(f"{output.stem}-preview.png")
    plots.check_plot_path(preview)
    check_outputs([output, preview], [prices])
    tell, horizon = terminal.Notes(), horizon or days
    charts = charts_of(read_prices(prices, tell), days, horizon, tell)
    write_whole(output, charts.as_npz())
    labels = f"{charts.rises.mean():.1%} are up after {counted(horizon, 'day')}"
    plots.save_contact_sheet(preview, _previews(charts), title=prices.name, summary=labels)
    terminal.note(f"wrote {output} and {preview}")
    amount = f"{counted(len(charts.images), 'chart')} of {times(charts.images.shape[1:])}"
    terminal.show(f"{amount}, ending from {charts.days[0]} to {charts.days[-1]}; {labels}")


def _previews(charts: Charts) -> list[plots.Strip]:
    strips = []
    for number, label in enumerate(LABELS):
        (members,) = np.nonzero(charts.rises == number)
        shown = members[:: max(1, len(members) // PREVIEWED)][:PREVIEWED]
        captions = list(map(str, charts.days[shown]))
        strips.append(plots.Strip([label, f"{len(members):,}"], charts.images[shown], captions))
    return strips
