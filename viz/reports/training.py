"""Training and evaluation as text, from plain data."""

from collections.abc import Mapping, Sequence

import numpy as np

from dlfc.compiler.base.notation import printable, shorten
from dlfc.viz.reports.columns import lined_up, ruled
from dlfc.viz.reports.results import name_beside

MOST_TABLED_CLASSES = 20
MOST_MISTAKES = 10  # that are listed where the classes are more
LONGEST_NAME = 24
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


def gradient_lines(norms: Mapping[str, Mapping[str, float]]) -> list[str]:
    """Each layer's gradient norm, with a column for each time at which it was measured."""
    before = next(iter(norms.values()))
    names = list(before)
    rows = [[name, *(f"{column[name]:.2e}" for column in norms.values())] for name in names]
    lines = ruled([["Gradient norm", *norms], *rows], "<" + ">" * len(norms))
    first, last = names[0], names[-1]
    if 0 < VANISHING * before[first] < before[last]:
        ratio = before[last] / before[first]
        remark = f"It vanishes: it started {ratio:,.0f} times smaller at {first} than at {last}."
        lines.append(printable(remark))
    return lines


def dead_unit_lines(dead: Mapping[str, tuple[int, int]], samples: int) -> list[str]:
    rows = [
        [name, f"{count:,} of {units:,} units never fire", f"({count / units:.0%})"]
        for name, (count, units) in dead.items()
    ]
    return ["", f"On {samples:,} training samples:", *lined_up(rows, "<>>")] if rows else []


def confusion_lines(counts: np.ndarray, classes: Sequence[str] | None) -> list[str]:
    """A row for each true class and a column for each predicted one; of many, the worst cells."""
    names = [shorten(name, LONGEST_NAME) for name in classes or map(str, range(len(counts)))]
    if len(counts) > MOST_TABLED_CLASSES:
        return _worst_mistakes(counts, names)
    rows = [
        [
            f"{number} {name_beside(number, names)}".rstrip(),
            *(str(count) if count else "·" for count in row),
            f"{row[number] / row.sum():.1%}" if row.sum() else "",
        ]
        for number, row in enumerate(counts)
    ]
    heading = ["True \\ predicted", *map(str, range(len(counts))), "Right"]
    return ruled([heading, *rows], "<" + ">" * (len(counts) + 1))


def _worst_mistakes(counts: np.ndarray, names: Sequence[str]) -> list[str]:
    mistakes = counts - np.diag(counts.diagonal())
    worst = np.argsort(-mistakes, axis=None, kind="stable")[:MOST_MISTAKES]
    rows = [
        [names[true], names[predicted], f"{mistakes[true, predicted]:,}"]
        for true, predicted in zip(*np.unravel_index(worst, counts.shape), strict=True)
        if mistakes[true, predicted]
    ]
    return ruled([["True class", "Taken for", "Times"], *rows], "<<>")
