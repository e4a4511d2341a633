"""Clusters as text and as CSV."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

from dlfc.compiler.notation import counted, printable
from dlfc.viz.spreadsheets import inert

MEASURES = ("silhouette", "purity", "adjusted_mutual_information")


def heading(number: int, cluster: Mapping[str, Any]) -> list[str]:
    return [f"{number}: {counted(cluster['size'], 'sample')}", *_make_up(cluster)]


def _make_up(cluster: Mapping[str, Any]) -> list[str]:
    return [f"{cluster['share']:.0%} {printable(cluster['label'])}"] if "label" in cluster else []


def as_text(report: Mapping[str, Any]) -> str:
    known = [name for name in MEASURES if report[name] is not None]
    lines = [f"{name.replace('_', ' '):<29}{report[name]:.4f}" for name in known]
    lines += ["", "cluster  samples" + "  commonest class" * (report["purity"] is not None)]
    for number, cluster in enumerate(report["clusters"]):
        lines.append("  ".join([f"{number:>7}", f"{cluster['size']:>7,}", *_make_up(cluster)]))
    return "\n".join(lines).lstrip("\n")


def assignments_csv(columns: Mapping[str, Sequence[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    for row in zip(*columns.values(), strict=True):
        writer.writerow(inert(cell) if isinstance(cell, str) else cell for cell in row)
    return text.getvalue()
