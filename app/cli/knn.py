"""`dlfc knn`"""

from typing import Any

import click

from dlfc.cli.points import open_points, point_options
from dlfc.cli.scores import show_scores
from dlfc.compiler.base.diagnostics import Error
from dlfc.runtime.baselines.neighbours import score_neighbours
from dlfc.runtime.data.splitting import as_dataset


@click.command("knn")
@click.option(
    "-k", type=click.IntRange(min=1), default=5, show_default=True, help="How many neighbours vote."
)
@point_options
def command(data: str, k: int, style: str, **how: Any) -> None:
    """Classify the test split by its nearest training samples. DATA is as in `train --data`."""
    points = open_points(data, **how)
    if not points.source.classes:
        raise Error(
            f"{data} has no classes for the neighbours to vote on",
            help="give labels: --target in a CSV file, or a subfolder for each class",
        )
    dataset = as_dataset(data, points.source)
    result = score_neighbours(points.features, dataset.train, dataset.test, k)
    show_scores(result, dataset, "test", style)
