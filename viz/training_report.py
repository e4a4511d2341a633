"""Training and evaluation as text, from plain data."""

import csv
import io
from collections.abc import Mapping, Sequence

import numpy as np

from dlfc.compiler.notation import printable, shorten
from dlfc.viz.columns import lined_up, ruled

MOST_TABLED_CLASSES = 20
VANISHING = 30  # times smaller at the first layer than at the last


def epoch_line(row: Mapping[str, float], epochs: int) -> str:
    """`epoch  3/10  loss 0.3512  accuracy 0.8731  validation loss 0.3790  accuracy 0.8622`"""
    parts = [f"epoch {row['epoch']:>{len(str(epochs))}.0f}/{epochs}"]
    for prefix, title in (("", "loss"), ("val_", "validation loss")):
        if f"{prefix}loss" in row:
            parts.append(f"{title} {row[f'{prefix}loss']:#.4g}")
        if f"{prefix}accuracy" in row:
            parts.append(f"accuracy {row[f'{prefix}accuracy']:.4f}")
    return "  ".join(parts)


def history_csv(history: Sequence[Mapping[str, float]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(history[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(history)
    return text.getvalue()


def gradient_lines(first: Mapping[str, float], last: Mapping[str, float]) -> list[str]:
    """Each layer's gradient norm on one batch, before training and after it."""
    rows = [[name, f"{first[name]:.2e}", f"{last[name]:.2e}"] for name in first]
    lines = ruled([["Gradient norm", "At the start", "At the end"], *rows], "<>>")
    (top, at_top), *_, (bottom, at_bottom) = [*first.items()] * 2
    if 0 < VANISHING * at_top < at_bottom:
        ratio = at_bottom / at_top
        lines.append(
            f"It vanishes: it started {ratio:,.0f} times smaller at {top} than at {bottom}."
        )
    return list(map(printable, lines))


def dead_unit_lines(dead: Mapping[str, tuple[int, int]], samples: int) -> list[str]:
    rows = [
        [name, f"{count:,} of {units:,} units never fire", f"({count / units:.0%})"]
        for name, (count, units) in dead.items()
    ]
    return ["", f"On {samples:,} training samples:", *lined_up(rows, "<>>")] if rows else []


def confusion_lines(counts: np.ndarray, classes: Sequence[str] | None) -> list[str]:
    """A row for each true class and a column for each predicted one; of many, the worst cells."""
    names = [shorten(name, 24) for name in classes or map(str, range(len(counts)))]
    if len(counts) > MOST_TABLED_CLASSES:
        mistakes = counts - np.diag(counts.diagonal())
        worst = np.unravel_index(np.argsort(-mistakes, axis=None, kind="stable")[:10], counts.shape)
        cells = [(a, b) for a, b in zip(*worst, strict=True) if mistakes[a, b]]
        rows = [[names[a], names[b], f"{counts[a, b]:,}"] for a, b in cells]
        return ruled([["True class", "Taken for", "Times"], *rows], "<<>")
    rows = [
        [
            str(number) if name == str(number) else f"{number} {name}",
            *(str(count) if count else "·" for count in row),
            f"{row[number] / row.sum():.1%}" if row.sum() else "",
        ]
        for number, (name, row) in enumerate(zip(names, counts, strict=True))
    ]
    heading = ["True \\ predicted", *map(str, range(len(counts))), "Right"]
    return ruled([heading, *rows], "<" + ">" * (len(counts) + 1))
