"""Applying one built-in layer: running its definition, and keeping the record of it."""

from collections.abc import Mapping, Sequence

from dlfc.compiler.base import limits
from dlfc.compiler.base.source import Span
from dlfc.compiler.frontend.values import Bound
from dlfc.compiler.ir import Builder, Node, Origin, Shape, TensorType
from dlfc.compiler.ir.program import Layer
from dlfc.compiler.layers import Definition, definition_of
from dlfc.compiler.layers.context import LayerContext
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

    def context(
        self,
        name: str,
        definition: Definition,
        span: Span,
        sources: Sequence[Layer] = (),
        argument_spans: Mapping[str, Span] | None = None,
    ) -> LayerContext:
        self.builder.origin = Origin((name,))
        spans = argument_spans or {}
        return LayerContext(
            name, definition.name, span, spans, sources, self.builder, self.weight_nodes
        )

    def apply(
        self, definition: Definition, ctx: LayerContext, arguments: Mapping[str, object], call: str
    ) -> Layer:
        first = len(self.builder.nodes)
        result = definition.call(ctx, arguments)
        return Layer(
            name=ctx.name,
            kind=definition.name,
            facts=definition.facts,
            arguments=arguments,
            call=call,
            span=ctx.span,
            sources=tuple(ctx.sources),
            result=result,
            weights=tuple(ctx.weights),
            macs=sum(node.macs for node in self.builder.nodes[first:]),
            calculations=tuple(ctx.calculations),
        )

    def stand_in(self, shape: Shape, span: Span) -> Layer:
        """A value of which only the shape is known."""
        node = self.builder.emit(Input("dense", TensorType(shape)))
        return Layer("dense", "dense", definition_of("dense").facts, {}, "dense", span, (), node)


def all_arguments(definition: Definition, bound: Bound) -> dict[str, object]:
    return {
        each.name: bound.arguments[each.name].value
        if each.name in bound.arguments
        else each.default
        for each in definition.parameters
    }
