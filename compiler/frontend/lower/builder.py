"""Building the program's two forms: the graph, and the tree of named layers and scopes."""

from collections.abc import Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field

from dlfc.compiler.base import limits
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.source import Span
from dlfc.compiler.frontend.lower.values import CurrentValue, Partial
from dlfc.compiler.ir import Builder, Node, Origin, Shape, TensorType
from dlfc.compiler.ir.program import Layer, Scope, ScopeKind
from dlfc.compiler.layers import Definition, definition_of
from dlfc.compiler.layers.context import LayerContext
from dlfc.compiler.ops import Input


class LayerBuilder:
    """Adds layers to a growing graph, and counts the steps that it took."""

    def __init__(self, most_steps: int = limits.STEPS.most) -> None:
        self.graph = Builder()
        self.weight_nodes: dict[str, Node] = {}
        self.steps, self.most_steps = 0, most_steps
        self.open_loops: list[Span] = []

    def count_step(self, span: Span) -> None:
        self.steps += 1
        if self.steps > self.most_steps:
            raise limits.STEPS.error(self.open_loops[0] if self.open_loops else span)

    def context(
        self, name: str, kind: str, span: Span, sources: Sequence[Layer], spans: Mapping[str, Span]
    ) -> LayerContext:
        self.graph.origin = Origin((name,))
        return LayerContext(name, kind, span, spans, sources, self.graph, self.weight_nodes)

    def add(
        self,
        name: str,
        definition: Definition,
        arguments: Mapping[str, object],
        sources: Sequence[Layer],
        span: Span,
        call: Partial | str,
        original: Layer | None = None,
    ) -> Layer:
        """Run a layer's definition. It shares the weights of `original`, if that is given."""
        spans = call.spans if isinstance(call, Partial) else {}
        ctx = self.context(name, definition.name, span, sources, spans)
        ctx.original = original
        first = len(self.graph.nodes)
        result = definition.call(ctx, arguments)
        return Layer(
            name=name,
            kind=definition.name,
            facts=definition.facts,
            arguments=arguments,
            call=str(call),
            span=span,
            sources=tuple(sources),
            result=result,
            weights=tuple(ctx.weights),
            macs=sum(node.macs for node in self.graph.nodes[first:]),
            calculations=tuple(ctx.calculations),
        )

    def placeholder(self, shape: Shape, span: Span) -> Layer:
        """A layer of which only the result's shape is known."""
        node = self.graph.emit(Input("dense", TensorType(shape)))
        return Layer("dense", "dense", definition_of("dense").facts, {}, "dense", span, (), node)


@dataclass
class OpenScope:
    """A scope that is still being lowered. It names its steps, and collects what they make."""

    name: str
    written_labels: AbstractSet[str]
    taken: dict[str, Span]  # the full names of the whole program, shared by all its scopes
    depth: int = 0
    calls: int = 0
    caller: tuple[Partial, Span] | None = None  # the innermost block call, for an error's note
    children: list[Layer | Scope] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)  # of the automatic names of each kind

    def full_name(self, local: str) -> str:
        return f"{self.name}.{local}" if self.name else local

    def claim(self, name: str, span: Span) -> str:
        limits.NAME_LENGTH.check(len(name), span)
        if name in self.taken:
            raise Error(
                f"two steps are named `{name}`",
                span,
                notes=[f"the first is on line {self.taken[name].line}"],
                help="give one of them another label",
            )
        self.taken[name] = span
        return name

    def automatic_name(self, kind: str, span: Span) -> str:
        """`conv1`, `conv2`, and `relu6_1` after a digit. It skips the labels that are written."""
        stem = f"{kind.lower()}_" if kind[-1].isdigit() else kind.lower()
        while True:
            self.counts[stem] = self.counts.get(stem, 0) + 1
            local = f"{stem}{self.counts[stem]}"
            if local not in self.written_labels:
                return self.claim(self.full_name(local), span)

    def inner(
        self, name: str, labels: AbstractSet[str], span: Span, call: Partial | None = None
    ) -> "OpenScope":
        """Open a scope inside this one. `call` is given if it is the body of a block."""
        calls, caller = (self.calls + 1, (call, span)) if call else (self.calls, self.caller)
        limits.CALL_DEPTH.check(calls, span)
        limits.SCOPE_DEPTH.check(self.depth + 1, span)
        return OpenScope(name, labels, self.taken, self.depth + 1, calls, caller)

    def close(self, kind: ScopeKind, call: str, span: Span, result: CurrentValue) -> Scope:
        last = result if isinstance(result, Layer) else None
        return Scope(self.name, kind, call, span, tuple(self.children), result=last)
