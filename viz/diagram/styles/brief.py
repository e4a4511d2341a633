"""What a style is asked to draw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dlfc.compiler.base.notation import compact, counted
from dlfc.compiler.ir.program import Program
from dlfc.viz.diagram.layout.glyph import Direction
from dlfc.viz.diagram.model.steps import Step
from dlfc.viz.diagram.model.view import View, walk
from dlfc.viz.diagram.model.viewer import Viewer
from dlfc.viz.diagram.styles.palette import Coloring, Palette
from dlfc.viz.style.lettering.plain import plain
from dlfc.viz.style.theme import Theme


@dataclass(frozen=True)
class Brief:
    program: Program
    viewer: Viewer
    stage: str
    depth: int | None
    theme: Theme
    direction: Direction
    coloring: Coloring

    def palette(self, view: View) -> Palette:
        shown = (item.part for item in walk(view) if not item.inside)
        total = self.program.macs if self.coloring == "macs" else self.program.params
        return Palette(self.theme, self.coloring, shown, total)

    def or_upright(self) -> list["Brief"]:
        """Itself and, in case a figure is too long on its side, the same flowing down."""
        return [self] if self.direction == "down" else [self, replace(self, direction="down")]

    @property
    def steps(self) -> Sequence[Step]:
        return self.viewer.maker.steps

    @property
    def name(self) -> str:
        return plain(self.program.name, 48)

    @property
    def totals(self) -> str:
        facts = [counted(self.program.params, "parameter"), f"{compact(self.program.macs)} MACs"]
        facts += ["counts incomplete"] * bool(self.program.gaps)
        if self.stage == "backward":
            facts.append("forward and backward")
        if self.stage == "optimized":
            nodes = sum(step.is_node for step in self.steps)
            layers = counted(len(self.program.layers), "layer")
            facts.append(f"{self.stage}: {layers} in {counted(nodes, 'node')}")
        return " · ".join(facts)
