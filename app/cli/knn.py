"""`dlfc knn`"""

from pathlib import Path
from typing import Any

import click

from dlfc.baselines import knn
from dlfc.cli import options, terminal
from dlfc.cli.opening import feature_model
from dlfc.data import Data


@click.command("knn")
@click.option(
    "-k", type=click.IntRange(min=1), default=5, show_default=True, help="How many neighbours vote."
)
@options.feature_options
def command(
    data: str,
    k: int,
    net: Path | None,
    weights: Path | None,
    layer: str | None,
    defines: dict[str, str],
    style: str,
    **columns: Any,
) -> None:
    """Classify the test split by its nearest training samples. DATA is as in `train --data`."""
    model = feature_model(net, weights, defines, layer, columns["pixels"])
    scores = knn(Data(data, **columns), k, model=model, layer=layer)
    terminal.show(scores.as_json() if style == "json" else str(scores))
