"""A training step in Graphviz's language."""

import graphviz

from dlfc.viz.diagram.model import wording
from dlfc.viz.diagram.model.backward_wording import SEED, backward_title, loss_lines, results
from dlfc.viz.diagram.model.parts import Part
from dlfc.viz.diagram.model.training import Training
from dlfc.viz.diagram.model.view import View
from dlfc.viz.diagram.styles.backward_cards import backward_fill
from dlfc.viz.diagram.styles.brief import Brief
from dlfc.viz.diagram.styles.dot import add_card, dot_label, titled_digraph
from dlfc.viz.style.lettering.fonts import FAMILY
from dlfc.viz.style.theme import Theme


def backward_dot_text(view: View, brief: Brief, training: Training) -> str:
    theme, root = brief.theme, titled_digraph(brief)
    palette = brief.palette(view)
    root.attr("edge", fontname=FAMILY, fontsize="9", fontcolor=theme.muted)
    for index, item in enumerate(view):
        part, forward, backward = item.part, f"n{index}", f"g{index}"
        with root.subgraph(graph_attr={"rank": "same"}) as rung:
            if training.is_loss(part.lead):
                rung.node(
                    forward, dot_label([part.lead.title, *loss_lines(training)]), style="bold"
                )
                rung.edge(forward, backward, SEED, color=theme.gradient)
            else:
                add_card(rung, forward, part, palette)
            if training.has_gradient(part):
                _add_backward_node(rung, backward, part, training, theme)
            if saved := training.saved(part):
                rung.edge(forward, backward, ", ".join(saved), style="dashed")
        root.edges((f"n{source}", forward) for source in item.sources)
        for source in training.receivers(item, view):
            # Written the way of the values, so that both passes put their rows in one order.
            root.edge(f"g{source}", backward, dir="back", color=theme.gradient)
    return str(root.source)


def _add_backward_node(
    graph: graphviz.Digraph, name: str, part: Part, training: Training, theme: Theme
) -> None:
    found = results(training, part)
    if not found:
        graph.node(name, "", shape="point", color=theme.gradient)
        return
    title = f"{backward_title(training, part)} {wording.repeats(part)}".rstrip()
    label = "" if training.is_loss(part.lead) else wording.subtitle(part)
    lines = (": ".join(filter(None, (result.gradient, result.work))) for result in found)
    look = {"style": "filled,diagonals", "color": theme.gradient, "fillcolor": backward_fill(theme)}
    graph.node(name, dot_label([title, label, *lines]), **look)
