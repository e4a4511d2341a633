"""The options that choose a command's data, and loading it."""

from collections.abc import Sequence
from pathlib import Path

import click

from dlfc.cli import options, terminal
from dlfc.cli.options import Command
from dlfc.compiler.autodiff import LOSSES
from dlfc.compiler.ir.program import Program
from dlfc.runtime.data import load_dataset
from dlfc.runtime.data.dataset import Dataset
from dlfc.runtime.data.reading import TABLES
from dlfc.runtime.weights.data_names import DataNames

limit_option = click.option(
    "--limit", type=click.IntRange(min=1), metavar="N", help="Use only N of the samples."
)


def column_options(command: Command) -> Command:
    """Gives a command `target` and `ignore`."""
    for name, purpose in {"--ignore": "leave out", "--target": "predict"}.items():
        text = f"A column of a CSV file to {purpose}. May be repeated."
        command = click.option(name, multiple=True, metavar="COLUMN", help=text)(command)
    return command


def data_options(command: Command) -> Command:
    """Gives a command `data`, `target`, `ignore`, `pixels`, `limit` and `loss`."""
    for option in (
        click.option(
            "--loss",
            type=click.Choice(list(LOSSES)),
            help="By default, chosen from the network and the targets.",
        ),
        limit_option,
        options.pixels_option,
        column_options,
        click.option(
            "--data",
            required=True,
            metavar="DATA",
            help="digits, iris, xor, spirals, mnist, fashion-mnist, cifar10, a folder, npz or CSV.",
        ),
    ):
        command = option(command)
    return command


def target_columns(given: Sequence[str], known: DataNames, data: str) -> Sequence[str]:
    """Those that the weights were trained on, unless others are given. The same columns mean the
    same units, in whatever order they are named."""
    trained = known.targets or ()
    if not given and Path(data).suffix.lower() in TABLES:
        return trained
    same = sorted(map(str.casefold, given)) == sorted(map(str.casefold, trained))
    return trained if same else given


def dataset_for(
    program: Program,
    data: str,
    known: DataNames,
    target: Sequence[str],
    ignore: Sequence[str],
    pixels: str | None,
) -> Dataset:
    return load_dataset(
        data,
        program,
        target=target,
        ignore=ignore,
        trained_on=known.columns or (),
        pixels=pixels,
        tell=terminal.Notes(),
    )
