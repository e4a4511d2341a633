"""The report of `dlfc eval` and `dlfc knn`."""

import json

from dlfc.cli import terminal
from dlfc.runtime.data.dataset import Dataset
from dlfc.runtime.training.evaluation import Evaluation
from dlfc.viz.reports.training import confusion_lines


def show_scores(result: Evaluation, data: Dataset, part: str, style: str) -> None:
    terminal.show((_json if style == "json" else _table)(result, data, part))


def _json(result: Evaluation, data: Dataset, part: str) -> str:
    fields = {
        "accuracy": result.accuracy,
        "baseline": result.baseline,
        "loss": result.loss if result.loss_name else None,
        "loss_name": result.loss_name,
        "split": part,
        "samples": result.samples,
        "classes": data.classes,
        "confusion": None if result.confusion is None else result.confusion.tolist(),
    }
    return json.dumps(fields)


def _table(result: Evaluation, data: Dataset, part: str) -> str:
    lines = [] if result.accuracy is None else [f"accuracy  {result.accuracy:.4f}"]
    if result.baseline:
        lines.append(f"baseline  {result.baseline:.4f} (the share of the commonest class here)")
    if result.loss_name:
        lines.append(f"loss      {result.loss:#.4g} ({result.loss_name})")
    lines.append(f"samples   {result.samples:,} ({part})")
    if result.confusion is not None:
        lines += ["", *confusion_lines(result.confusion, data.classes)]
    return "\n".join(lines)
