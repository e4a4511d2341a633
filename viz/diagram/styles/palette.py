"""Which colour a part gets, and the legend that explains the colours in use."""

from dataclasses import replace
from typing import Literal

from dlfc.compiler.base.notation import compact
from dlfc.compiler.ir.program import Category
from dlfc.viz.diagram.canvas.shapes import Box, Outline, Shape, Text, beside, group
from dlfc.viz.diagram.model.parts import Part
from dlfc.viz.diagram.model.steps import DiagramStep
from dlfc.viz.diagram.model.view import View, walk
from dlfc.viz.style.theme import CATEGORY_COLORS, Theme, mix

Coloring = Literal["category", "params", "macs"]
MEASURES = {"params": "parameters", "macs": "MACs"}
SCALE_STEPS = 16


class Palette:
    """The colours of one view. It remembers which were used, and the legend lists only those."""

    def __init__(self, theme: Theme, coloring: Coloring, view: View, total: int) -> None:
        self.theme, self.coloring, self.view, self.total = theme, coloring, view, total
        self.largest = max(self.amount(item.part) for item in walk(view) if not item.inside)
        self.categories: set[Category] = set()
        self.keys: dict[str, Shape] = {}

    @property
    def by_category(self) -> bool:
        return self.coloring == "category"

    def amount(self, part: Part) -> int:
        return part.macs if self.coloring == "macs" else part.params

    def part(self, part: Part) -> str:
        if self.by_category or not self.amount(part):
            return self.step(part.attention or part.main)
        return self.theme.heat(min(1, self.amount(part) / self.largest))

    def step(self, step: DiagramStep) -> str:
        if not self.by_category:
            return mix(self.theme.wire, self.theme.paper, 0.62)
        self.categories.add(step.category)
        return CATEGORY_COLORS[step.category]

    def fraction(self, part: Part) -> str:
        """`74% of all`, or `3.7G MACs, 24%`: the number that a part's colour stands for."""
        if self.by_category or not (amount := self.amount(part)):
            return ""
        percent = 100 * amount / self.total
        decimals = 1 if percent < 10 else 0
        text = "<0.1%" if percent < 0.1 else f"{percent:.{decimals}f}%"
        return f"{compact(amount)} MACs, {text}" if self.coloring == "macs" else f"{text} of all"

    def explain(self, meaning: str, sample: Shape) -> None:
        """Add a mark that is not a colour to the legend."""
        self.keys[meaning] = sample

    def explain_sharing(self) -> None:
        sample = replace(swatch(None, self.theme.shared), width=1.2, dashed=True)
        self.explain("shared weights, counted once", sample)

    def legend(self) -> list[Shape]:
        swatches = {
            "input, output" if category is Category.INPUT else category.value: swatch(color)
            for category, color in CATEGORY_COLORS.items()
            if category in self.categories
        }
        entries: list[Shape] = [
            beside([sample, Text(meaning, self.theme.muted)], 5)
            for meaning, sample in (swatches | self.keys).items()
        ]
        return entries if self.by_category or not self.largest else [self._scale(), *entries]

    def _scale(self) -> Shape:
        # Each step reaches to the end, under the next, so that no seams show between them.
        steps = [
            Outline(
                Box(6 * step, -4.5, 6 * SCALE_STEPS, 4.5).corners,
                self.theme.heat(step / (SCALE_STEPS - 1)),
            )
            for step in range(SCALE_STEPS)
        ]
        most = f"{compact(self.largest)} {MEASURES[self.coloring]}"
        return beside([Text("0", self.theme.muted), group(steps), Text(most, self.theme.muted)], 5)


def swatch(fill: str | None, stroke: str | None = None) -> Outline:
    return Outline(Box(0, -4.5, 13, 4.5).corners, fill, stroke, radius=2)
