"""The report of `eval` and `knn` as text, from the same fields as its JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dlfc.compiler.base.notation import listed, printable, shorten
from dlfc.viz.reports.columns import ruled
from dlfc.viz.reports.training import (
    LONGEST_NAME,
    MOST_MISTAKES,
    MOST_TABLED_CLASSES,
    confusion_lines,
)

Fields = Mapping[str, Any]
UNDEFINED = "–"
SOURCES = {"train": "the training split", "evaluated": "these samples"}
NO_BETTER = "This is no better than the baseline"
LAST_VALUE = "last value"
MOST_STEPS = 8  # of a forecast, that get a row


def score_lines(scores: Fields, confusion: np.ndarray | None) -> list[str]:
    lines = _class_figures(scores) if scores["by_class"] else _value_figures(scores)
    if scores["loss_name"]:
        lines.append(f"loss      {amount(scores['loss'])} ({scores['loss_name']})")
    lines.append(f"samples   {scores['samples']:,} ({scores['split']})")
    if not scores["beats_baseline"]:
        lines += ["", _verdict(scores["by_target"], scores["baseline_from"] == LAST_VALUE)]
    if scores["by_class"]:
        lines += ["", *_class_table(scores["by_class"], scores["macro"])]
    if len(scores["by_target"]) > 1:
        lines += ["", *_target_table(scores["by_target"])]
    if len(scores.get("by_step", ())) > 1:
        lines += ["", *_step_table(scores["by_step"])]
    if confusion is not None:
        lines += ["", *confusion_lines(confusion, scores["classes"])]
    return list(map(printable, lines))


def share(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:z.4f}"


def amount(value: float | None) -> str:
    """Four figures, but a price is 52,310 and not 5.231e+04."""
    if value is None:
        return UNDEFINED
    return f"{value:,.0f}" if 999.95 <= abs(value) < 1e12 else f"{value:#.4g}"


def _name(row: Fields) -> str:
    return shorten(row["name"], LONGEST_NAME)


def _class_figures(scores: Fields) -> list[str]:
    classes, source = scores["by_class"], SOURCES[scores["baseline_from"]]
    answer = classes[scores["baseline_class"]]
    lines = [
        f"accuracy  {share(scores['accuracy'])}",
        f"baseline  {share(scores['baseline'])} "
        f"(always `{_name(answer)}`, the commonest class of {source})",
    ]
    # If the classes' shares have shifted since training, the baseline is easy to beat by luck.
    commonest = max(classes, key=lambda row: row["support"])
    hindsight = commonest["support"] / sum(row["support"] for row in classes)
    if commonest["support"] > answer["support"] and hindsight >= (scores["accuracy"] or 0):
        lines.append(f"          {hindsight:.4f} (always `{_name(commonest)}`, the commonest here)")
    if len(classes) == 2:
        why = "0.5 is chance" if scores["auc"] is not None else "it needs samples of both classes"
        lines.append(f"AUC       {share(scores['auc'])} ({why})")
    return lines


def _value_figures(scores: Fields) -> list[str]:
    r2 = scores["baseline_r2"]
    beside_r2 = "the target does not vary" if r2 is None else f"baseline {share(r2)}"
    return [
        f"RMSE      {amount(scores['rmse'])} (baseline {amount(scores['baseline_rmse'])})",
        f"MAE       {amount(scores['mae'])} (baseline {amount(scores['baseline_mae'])})",
        f"R²        {share(scores['r2'])} ({beside_r2})",
        "baseline  repeats the last value of each window"
        if scores["baseline_from"] == LAST_VALUE
        else f"baseline  always the mean of {SOURCES[scores['baseline_from']]}",
    ]


def _verdict(targets: Sequence[Fields], is_forecast: bool) -> str:
    verdict = "This is no better than repeating the last value" if is_forecast else NO_BETTER
    if len(targets) < 2:
        return f"{verdict}."
    names = (f"`{_name(row)}`" for row in targets if not row["beats_baseline"])
    return f"{verdict} for {listed(names)}."


def _step_table(steps: Sequence[Fields]) -> list[str]:
    """Of many steps, a few from the first to the last."""
    rows = [["Ahead", "RMSE", "Baseline"]]
    for place in np.linspace(0, len(steps) - 1, min(len(steps), MOST_STEPS)).round().astype(int):
        row = steps[place]
        rows.append([f"+{row['ahead']}", amount(row["rmse"]), amount(row["baseline_rmse"])])
    return ruled(rows, ">>>")


def _class_table(classes: Sequence[Fields], macro: Fields) -> list[str]:
    def cells(name: str, row: Fields) -> list[str]:
        figures = (share(row[key]) for key in ("precision", "recall", "f1"))
        return [name, *figures, f"{row['support']:,}"]

    heading = "Class"
    if len(classes) > MOST_TABLED_CLASSES:
        present = (row for row in classes if row["support"])
        classes = sorted(present, key=lambda row: row["f1"])[:MOST_MISTAKES]
        heading = "Worst classes"
    rows = [[heading, "Precision", "Recall", "F1", "Support"]]
    rows += [cells(_name(row), row) for row in classes]
    return ruled([*rows, cells("Macro average", macro)], "<>>>>", footer=True)


def _target_table(targets: Sequence[Fields]) -> list[str]:
    rows = [["Target", "RMSE", "Baseline", "MAE", "Baseline", "R²", "Baseline"]]
    for row in targets:
        errors = (amount(row[key]) for key in ("rmse", "baseline_rmse", "mae", "baseline_mae"))
        rows.append([_name(row), *errors, share(row["r2"]), share(row["baseline_r2"])])
    return [*ruled(rows, "<>>>>>>"), "The figures at the top are the means over these targets."]
