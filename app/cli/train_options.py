"""The many options of `dlfc train`."""

from typing import Any

import click

from dlfc.cli import options
from dlfc.runtime.training.settings import (
    CLASS_WEIGHTS,
    SCHEDULES,
    STATISTICS,
    USUAL_RATES,
    USUAL_WEIGHT_DECAY,
    Settings,
)

COUNT, AMOUNT = click.IntRange(min=1), click.FloatRange(min=0)
FRACTION = click.FloatRange(0, 1, max_open=True)


def _batch_size(ctx: click.Context, option: click.Parameter, value: Any) -> Any:
    return value if value in (None, "full") else COUNT(value, option, ctx)


# None of these has a default here: a resumed run takes what is not given from its checkpoint.
train_options = options.all_of(
    click.option(
        "--epochs",
        type=COUNT,
        metavar="N",
        help="Passes over the data; of a long text, parts of one.  "
        "[default: about 10; a small set, until it stops improving]",
    ),
    click.option("--steps", type=COUNT, metavar="N", help="Stop after this many updates."),
    click.option(
        "--batch-size",
        callback=_batch_size,
        metavar="N|full",
        help=f"Samples for each update.  [default: {Settings.batch_size}]",
    ),
    click.option(
        "--optimizer", type=click.Choice(list(USUAL_RATES)), help=f"[default: {Settings.optimizer}]"
    ),
    click.option(
        "--lr",
        type=AMOUNT,
        metavar="X",
        help="The rate α.  [default: {adam}; for sgd, {sgd}]".format(**USUAL_RATES),
    ),
    click.option("--bias-lr", type=AMOUNT, metavar="X", help="A separate rate β for biases."),
    click.option("--momentum", type=FRACTION, metavar="X", help="For sgd, such as 0.9."),
    click.option(
        "--weight-decay",
        type=AMOUNT,
        metavar="X",
        help=f"For adamw: each step shrinks W by α·X·W.  [default: {USUAL_WEIGHT_DECAY}]",
    ),
    click.option(
        "--schedule",
        type=click.Choice(SCHEDULES),
        help="`cosine` lowers the rates to 0 over the run.",
    ),
    click.option(
        "--warmup",
        type=click.IntRange(min=0),
        metavar="N",
        help="Raise the rates to their full value over the first N steps.",
    ),
    click.option(
        "--clip-norm",
        type=click.FloatRange(min=0, min_open=True),
        metavar="X",
        help="Scale a gradient down to the norm X, if it is longer.",
    ),
    click.option(
        "--statistics",
        type=click.Choice(STATISTICS),
        help=f"Batch norm's running μ and σ².  [default: {Settings.statistics}]",
    ),
    click.option(
        "--class-weights",
        type=click.Choice(CLASS_WEIGHTS),
        help="Make a rare class count as much in the loss as a common one.",
    ),
    click.option("--l1", type=AMOUNT, metavar="X", help="Add X·Σ|W| to the loss."),
    click.option("--l2", type=AMOUNT, metavar="X", help="Add X·ΣW² to the loss."),
    click.option(
        "--tolerance", type=AMOUNT, metavar="X", help="Stop when the gradient's norm is below X."
    ),
    click.option(
        "--patience",
        type=COUNT,
        metavar="N",
        help="Stop early, after N epochs without a better validation loss, and keep the best.",
    ),
    click.option(
        "--validation",
        type=FRACTION,
        metavar="X",
        help="The fraction of the samples to set aside.  [default: 0.1; below 50 samples, 0; "
        "of a text, 0.01]",
    ),
    click.option(
        "--seed",
        type=click.IntRange(min=0),
        metavar="N",
        help="Of the starting weights, the shuffling, dropout and augmentation.  [default: 0]",
    ),
    click.option(
        "--init", "--weights", type=options.PATH, metavar="FILE", help="Start from these weights."
    ),
    options.mismatch_option,
    click.option(
        "--reset",
        multiple=True,
        metavar="LAYER",
        help="With --init, start this layer untrained, such as a resized head. May be repeated.",
    ),
    click.option(
        "--freeze",
        multiple=True,
        metavar="LAYER",
        help="Leave this layer or block as it is; * matches anything. May be repeated.",
    ),
    click.option("--resume", is_flag=True, help="Go on where the run for this -o stopped."),
    click.option("--force", is_flag=True, help="Replace existing weights."),
    click.option("--history", type=options.PATH, metavar="FILE.csv", help="A row for each epoch."),
    options.picture_option("--plot", "the learning curve"),
)
