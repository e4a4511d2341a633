"""Clusters as text and as CSV."""

from collections.abc import Mapping, Sequence
from typing import Any

from dlfc.compiler.base.notation import counted, printable
from dlfc.viz.reports.columns import lined_up
from dlfc.viz.reports.spreadsheets import csv_text

MEASURES = ("silhouette", "purity", "adjusted_mutual_information")


def heading(number: int, cluster: Mapping[str, Any]) -> list[str]:
    """The lines beside a cluster's row of the contact sheet."""
    lines = [f"{number}: {counted(cluster['size'], 'sample')}"]
    if "label" in cluster:
        lines.append(f"{cluster['share']:.0%} in class {printable(cluster['label'])}")
    return lines


def as_text(report: Mapping[str, Any]) -> str:
    known = [name for name in MEASURES if report[name] is not None]
    lines = [f"{name.replace('_', ' '):<29}{report[name]:.4f}" for name in known]
    return "\n".join([*lines, "", *_table(report["clusters"])]).lstrip("\n")


def _table(clusters: Sequence[Mapping[str, Any]]) -> list[str]:
    rows = [["cluster", "samples"]]
    rows += [[str(number), f"{cluster['size']:,}"] for number, cluster in enumerate(clusters)]
    if "label" not in clusters[0]:
        return lined_up(rows, ">>")
    classes = [["commonest class", "its share"]]
    classes += [[cluster["label"], f"{cluster['share']:.0%}"] for cluster in clusters]
    return lined_up([left + right for left, right in zip(rows, classes, strict=True)], ">><>")


def assignments_csv(columns: Mapping[str, Sequence[Any]]) -> str:
    return csv_text([list(columns), *zip(*columns.values(), strict=True)])
