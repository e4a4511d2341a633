"""A view in Graphviz's language, for those who want to lay it out or restyle it themselves."""

from itertools import count

import graphviz

from dlfc.viz.diagram.model import wording
from dlfc.viz.diagram.model.parts import Part
from dlfc.viz.diagram.model.view import OUTSIDE, View
from dlfc.viz.diagram.styles.brief import Brief
from dlfc.viz.diagram.styles.palette import Palette
from dlfc.viz.style.lettering.fonts import FAMILY
from dlfc.viz.style.lettering.plain import plain
from dlfc.viz.style.theme import ink_on


def dot_text(view: View, brief: Brief) -> str:
    theme = brief.theme
    palette = brief.palette(view)
    root = titled_digraph(brief)
    numbers = count(1)
    edges: list[tuple[str, str]] = []

    def add(graph: graphviz.Digraph, items: View, entry: str) -> dict[int, str]:
        """Returns the node that gives each item's result. Names of the user's are only labels."""
        results = {OUTSIDE: entry}
        for index, item in enumerate(items):
            name = f"n{next(numbers)}"
            if item.inside:
                label = dot_label([*_lines(item.part), palette.share(item.part)])
                with graph.subgraph(name=f"cluster_{name}") as cluster:
                    cluster.attr(
                        label=label, style="rounded", bgcolor=theme.panel, color=theme.rule
                    )
                    inner = add(cluster, item.inside, results[item.sources[0]])
                results[index] = inner[item.last_inside]
                continue
            add_card(graph, name, item.part, palette)
            edges.extend((results[source], name) for source in item.sources)
            results[index] = name
        return results

    add(root, view, entry="")
    root.edges(edges)  # outside every cluster, or a cluster would claim their other ends
    return str(root.source)


def titled_digraph(brief: Brief) -> graphviz.Digraph:
    theme = brief.theme
    font = {"fontname": FAMILY, "fontsize": "10", "fontcolor": theme.ink}
    root = graphviz.Digraph(
        node_attr={**font, "shape": "box", "color": theme.wire, "ordering": "in"},
        edge_attr={"color": theme.wire, "arrowsize": "0.7"},
    )
    rankdir = "TB" if brief.direction == "down" else "LR"
    root.attr(label=dot_label([brief.name, brief.totals]), labelloc="t", rankdir=rankdir, **font)
    root.attr(bgcolor=theme.paper, ranksep="0.3")
    return root


def add_card(graph: graphviz.Digraph, name: str, part: Part, palette: Palette) -> None:
    label, fill = dot_label([*_lines(part), palette.share(part)]), palette.part(part)
    style = "rounded,filled" + ",dashed" * bool(part.shares)
    graph.node(name, label, style=style, fillcolor=fill, fontcolor=ink_on(fill))


def _lines(part: Part) -> list[str]:
    count = wording.params(part.params) if part.params else wording.sharing(part)
    layers = part.lead.layers if part.lead.is_node and not part.children else ()
    return [
        f"{wording.title(part)} {wording.repeats(part)}".rstrip(),
        plain(" + ".join(layers), 120) or wording.subtitle(part),
        wording.details(part),
        ", ".join(map(wording.rider, part.shown_riders)),
        f"{wording.each_copy(part)} = {count}" if part.copies and part.params else count,
        wording.shape(part),
    ]


def dot_label(lines: list[str]) -> str:
    """Graphviz reads backslashes, `&lt;` and `<…>` as markup unless they are escaped."""
    escaped = (graphviz.escape(line.replace("&", "&amp;")) for line in lines if line)
    label: str = graphviz.nohtml("\\n".join(escaped))
    return label
