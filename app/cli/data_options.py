"""The arguments of the commands that take a data set."""

import click

from dlfc.cli.options import (
    PATH,
    all_of,
    define_option,
    format_option,
    picture_option,
    pixels_option,
    weights_option,
)
from dlfc.compiler.autodiff import LOSSES

picture_options = all_of(
    picture_option("--confusion", "the confusion matrix"),
    picture_option("--boundary", "the decision boundary of two inputs"),
)
limit_option = click.option(
    "--limit", type=click.IntRange(min=1), metavar="N", help="Use only N of the samples."
)
column_options = all_of(
    *(
        click.option(
            name, multiple=True, metavar="COLUMN", help=f"A column to {purpose}. May be repeated."
        )
        for name, purpose in (("--target", "predict"), ("--ignore", "leave out"))
    ),
    pixels_option,
    click.option(
        "--split-by",
        metavar="COLUMN|random",
        help="Hold out the latest rows by this column, or rows at random. "
        "By default, the latest where a column of dates runs in order.",
    ),
)
data_options = all_of(
    click.option(
        "--data",
        required=True,
        metavar="DATA",
        help="digits, iris, xor, spirals, mnist, fashion-mnist, cifar10, a folder, npz or CSV.",
    ),
    column_options,
    limit_option,
    click.option(
        "--loss",
        type=click.Choice(list(LOSSES)),
        help="By default, chosen from the network and the targets.",
    ),
)
# What `knn` and `cluster` compare.
feature_options = all_of(
    click.argument("data"),
    click.option(
        "--net",
        type=PATH,
        metavar="NET",
        help="Compare a layer's results, and not the samples themselves.",
    ),
    weights_option,
    click.option(
        "--layer", metavar="NAME", help="By default, what the last layer with weights reads."
    ),
    define_option,
    column_options,
    format_option,
)
