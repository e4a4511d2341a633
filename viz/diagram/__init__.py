"""Diagrams of a network.

program ─ model/ ─ a view ─ styles/, with layout/ ─ outlines and text ─ canvas/ ─ SVG, PNG, PDF

Begin with `draw` below and `canvas/shapes.py`. Then read `model/`, and follow the `graph` style
from `styles/graph.py` into `layout/`.
"""

from collections.abc import Collection
from functools import partial
from typing import TypeVar, get_args

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.limits import deep_recursion
from dlfc.compiler.base.notation import listed
from dlfc.compiler.ir.program import Program
from dlfc.viz.diagram.figure import Figure
from dlfc.viz.diagram.layout.glyph import Direction
from dlfc.viz.diagram.model.steps import Step, graph_steps, source_steps
from dlfc.viz.diagram.model.training import Training
from dlfc.viz.diagram.model.view import View
from dlfc.viz.diagram.model.viewer import Viewer
from dlfc.viz.diagram.styles.backward import backward_page
from dlfc.viz.diagram.styles.brief import Brief
from dlfc.viz.diagram.styles.graph import graph_page
from dlfc.viz.diagram.styles.links import Weights
from dlfc.viz.diagram.styles.neurons import neurons_page
from dlfc.viz.diagram.styles.palette import Coloring
from dlfc.viz.diagram.styles.volumes import volumes_page
from dlfc.viz.style.lettering.missing import MissingGlyphWarning
from dlfc.viz.style.theme import THEMES

__all__ = ["COLORINGS", "DIRECTIONS", "STAGES", "STYLES", "Figure", "MissingGlyphWarning", "draw"]

Choice = TypeVar("Choice", bound=str)

STYLES = ("graph", "volumes", "neurons")
STAGES = ("source", "optimized", "backward")
DIRECTIONS: tuple[Direction, ...] = get_args(Direction)
COLORINGS: tuple[Coloring, ...] = get_args(Coloring)


def draw(
    program: Program,
    *,
    style: str = "graph",
    stage: str = "source",
    depth: int | None = None,
    theme: str = "light",
    direction: str | None = None,
    color: str = "category",
    weights: Weights | None = None,
) -> Figure:
    """Draw a network. Without `depth`, as many blocks are open as can be read on a page."""
    _check(_chosen("style", style, STYLES), _chosen("stage", stage, STAGES), depth, weights)
    training = Training(program) if stage == "backward" else None
    if style == "neurons" and not all(layer.shape for layer in program.layers.values()):
        raise Error("the neurons style needs every layer's shape", help="use --style graph")
    usual_direction = "down" if style == "graph" else "right"
    brief = Brief(
        program=program,
        stage=stage,
        depth=depth,
        theme=THEMES[_chosen("theme", theme, THEMES)],
        direction=_chosen("direction", direction or usual_direction, DIRECTIONS),
        coloring=_chosen("color", color, COLORINGS),
        viewer=Viewer(training.steps if training else _steps(program, stage)),
    )
    title = f"{brief.name}: {brief.totals}"
    with deep_recursion():
        if style == "neurons":
            return Figure(title, neurons_page(brief, weights).picture)
        if style == "volumes":
            return Figure(title, volumes_page(brief).picture)
        page = backward_page(brief, training) if training else graph_page(brief)
    return Figure(title, page.picture, partial(_dot, page.view, brief, training))


def _check(style: str, stage: str, depth: object, weights: object) -> None:
    if depth is not None and (type(depth) is not int or depth < 0):
        raise Error(f"the depth must be a whole number from 0 up, and not {depth!r}")
    if weights is not None and style != "neurons":
        raise Error(f"the {style} style does not show weights", help="use --style neurons")
    if depth is not None and style == "neurons":
        raise Error("the neurons style shows every layer", help="leave out --depth")
    if stage != "source" and style != "graph":
        raise Error(f"the {style} style draws a network only as written", help="use --style graph")


def _chosen(option: str, value: object, choices: Collection[Choice]) -> Choice:
    for choice in choices:
        if choice == value:
            return choice
    raise Error(f"there is no {option} {value!r}", help=f"choose {listed(choices, 'or')}")


def _steps(program: Program, stage: str) -> list[Step]:
    if stage == "source":
        return source_steps(program)
    from dlfc.compiler.passes import PORTABLE, for_numpy, optimized

    return graph_steps(program, optimized(program.graph, PORTABLE | for_numpy()))


def _dot(view: View, brief: Brief, training: Training | None) -> str:
    from dlfc.viz.diagram.styles.backward_dot import backward_dot_text
    from dlfc.viz.diagram.styles.dot import dot_text

    with deep_recursion():
        return backward_dot_text(view, brief, training) if training else dot_text(view, brief)
