"""Applying one built-in layer: running its definition, and keeping the record of it."""

from collections.abc import Mapping, Sequence

from dlfc.compiler.base import limits
from dlfc.compiler.base.source import Span
from dlfc.compiler.frontend.values import Bound
from dlfc.compiler.ir import Builder, Node, Origin, Shape, TensorType
from dlfc.compiler.ir.program import Category, Layer
from dlfc.compiler.layers import Definition
from dlfc.compiler.layers.site import Site
from dlfc.compiler.ops import Input


class Assembly:
    """The graph as it grows."""

    def __init__(self) -> None:
        self.builder = Builder()
        self.weight_nodes: dict[str, Node] = {}
        self.steps = 0

    def count_step(self, span: Span) -> None:
        self.steps += 1
        limits.STEPS.check(self.steps, span)

    def site(
        self,
        name: str,
        definition: Definition,
        span: Span,
        sources: Sequence[Layer] = (),
        argument_spans: Mapping[str, Span] | None = None,
    ) -> Site:
        self.builder.origin = Origin((name,))
        spans = argument_spans or {}
        return Site(name, definition.name, span, spans, sources, self.builder, self.weight_nodes)

    def apply(
        self, definition: Definition, site: Site, arguments: Mapping[str, object], call: str
    ) -> Layer:
        first = len(self.builder.nodes)
        result = definition.call(site, arguments)
        return Layer(
            name=site.name,
            kind=definition.name,
            category=definition.category,
            arguments=arguments,
            call=call,
            span=site.span,
            sources=tuple(site.sources),
            result=result,
            weights=tuple(site.weights),
            macs=sum(node.macs for node in self.builder.nodes[first:]),
            working=tuple(site.working),
        )

    def stand_in(self, shape: Shape, span: Span) -> Layer:
        """A value of which only the shape is known."""
        node = self.builder.emit(Input("dense", TensorType(shape)))
        return Layer("dense", "dense", Category.DENSE, {}, "dense", span, (), node)


def all_arguments(definition: Definition, bound: Bound) -> dict[str, object]:
    return {
        each.name: bound.arguments[each.name].value
        if each.name in bound.arguments
        else each.default
        for each in definition.parameters
    }
