"""`dlfc cluster`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from dlfc.cli import datasets, options, terminal
from dlfc.cli.outputs import check_outputs
from dlfc.cli.points import Points, open_points, point_options
from dlfc.compiler.base import limits
from dlfc.compiler.base.files import write_whole
from dlfc.runtime.baselines.samples import as_images, sample_names
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.data.source import Source
from dlfc.runtime.training.splits import joined, limited
from dlfc.viz import plots
from dlfc.viz.reports import clusters as cluster_report

if TYPE_CHECKING:
    from dlfc.runtime.baselines.clusters import Clustering

SHOWN_CLUSTERS, SHOWN_MEMBERS = 30, 12


@click.command("cluster")
@click.option("-k", type=click.IntRange(min=2), required=True, help="How many clusters to make.")
@point_options
@datasets.limit_option
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Of the first centres.")
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    metavar="FILE.csv",
    help="The contact sheet is FILE-sheet.png. By default, out/NAME-clusters.csv.",
)
def command(
    data: str, k: int, limit: int | None, seed: int, output: Path | None, style: str, **how: Any
) -> None:
    """Group all the samples by k-means, without their labels. DATA is as in `train --data`."""
    from dlfc.runtime.baselines.clusters import k_means  # scikit-learn, which --help can do without

    table = output or Path("out", f"{Path(data).absolute().stem}-clusters.csv")
    sheet = table.parent / f"{table.stem}-sheet.png"
    check_outputs([table, sheet], [Path(data), how["net"], how["weights"]])
    points = open_points(data, **how)
    split = _whole(points.source, limit)
    limits.CLUSTERED_BYTES.check(4 * len(split) * points.features.size(split))
    clustering = k_means(points.features.matrix(split), k, seed)

    report = _report(clustering, split.targets, points.source)
    names, classes = sample_names(points.shown), points.source.classes or ()
    columns: dict[str, Any] = {
        "sample": [names[row] for row in split.rows],
        "cluster": clustering.numbers,
        "distance": clustering.distances,
    }
    if split.targets is not None:
        columns["label"] = [classes[number] for number in split.targets]
    write_whole(table, cluster_report.assignments_csv(columns).encode(errors="replace"))
    if strips := _strips(clustering, points, limit, report):
        summary = f"{points.features.description}; each row goes from its centre outwards"
        plots.save_contact_sheet(sheet, strips, title=Path(data).name, summary=summary)
    terminal.note(f"wrote {table}" + f" and {sheet}" * bool(strips))
    terminal.show(json.dumps(report) if style == "json" else cluster_report.as_text(report))


def _whole(source: Source, limit: int | None) -> Split:
    return limited(joined(source.train, source.splits[-1]), limit)


def _report(clustering: "Clustering", labels: np.ndarray | None, source: Source) -> dict[str, Any]:
    clusters: list[dict[str, Any]] = [{"size": size} for size in clustering.sizes]
    if labels is not None and source.classes:
        for cluster, (label, count) in zip(clusters, clustering.commonest(labels), strict=True):
            cluster |= {"label": source.classes[label], "share": count / cluster["size"]}
    return {
        "samples": len(clustering.numbers),
        "silhouette": clustering.silhouette,
        "purity": None if labels is None else clustering.purity(labels),
        "adjusted_mutual_information": None
        if labels is None
        else clustering.mutual_information(labels),
        "clusters": clusters,
    }


def _strips(
    clustering: "Clustering", points: Points, limit: int | None, report: dict[str, Any]
) -> list[plots.Strip]:
    """None, unless the samples are images: as they were read, or as the network takes them."""
    for split in (_whole(points.shown, limit), _whole(points.source, limit)):
        strips = []
        for number, cluster in enumerate(report["clusters"][:SHOWN_CLUSTERS]):
            members = clustering.members(number)
            shown = members[:: max(1, len(members) // SHOWN_MEMBERS)][:SHOWN_MEMBERS]
            images = as_images(next(iter(split.part(shown).arrays().values())))
            if images is not None:
                strips.append(plots.Strip(cluster_report.heading(number, cluster), images))
        if strips:
            return strips
    return []
