"""`reuse(label)`: the recorded layers again, on another value, with the same weights."""

from dataclasses import replace

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.source import Span
from dlfc.compiler.frontend.assembly import Assembly
from dlfc.compiler.frontend.flow import Flow, known
from dlfc.compiler.frontend.naming import OpenScope
from dlfc.compiler.frontend.values import Applied
from dlfc.compiler.ir.program import Category, Layer, Scope
from dlfc.compiler.layers import definition_of


def replay(
    original: Applied, entry: Layer, name: str, span: Span, scope: OpenScope, assembly: Assembly
) -> Applied:
    known(original.result, span)
    item = original.item
    if item is None or (isinstance(item, Layer) and item.category is Category.INPUT):
        raise Error(
            f"`{original}` names a value, and no layers that could be applied again",
            span,
            help="label a layer, a block or a group: `encoder: { … }`",
        )
    layers = [item] if isinstance(item, Layer) else list(item.layers())
    if layers and not any(original.entry in layer.sources for layer in layers):
        raise Error(
            f"the layers of `{original}` never read the value that enters them, so they would "
            "ignore this one too",
            span,
            help=f"say which value they take before the label: `x -> {original}: {{ … }}`",
        )
    copier = _Replay(item.name, name, span, scope, assembly, {original.entry: entry})
    copier.item(item)
    return copier.applied(original)


class _Replay:
    def __init__(
        self,
        old_name: str,
        new_name: str,
        span: Span,
        scope: OpenScope,
        assembly: Assembly,
        flows: dict[Flow, Layer],
    ) -> None:
        self.old_name, self.new_name = old_name, new_name
        self.span, self.scope, self.assembly = span, scope, assembly
        self.flows = flows  # from each old result to the new one
        self.items: dict[Layer | Scope | None, Layer | Scope] = {}

    def renamed(self, old: Layer | Scope) -> str:
        return self.new_name + old.name.removeprefix(self.old_name)

    def item(self, old: Layer | Scope) -> Layer | Scope:
        self.assembly.count_step(self.span)
        if isinstance(old, Layer):
            self.items[old] = self.layer(old)
        else:
            self.items[old] = replace(
                old,
                name=self.renamed(old),
                span=self.span,
                children=tuple(map(self.item, old.children)),
                reuses=old.reuses or old.name,
                result=self.flows.get(old.result, old.result) if old.result else None,
            )
        return self.items[old]

    def layer(self, old: Layer) -> Layer:
        name = self.renamed(old)
        if name != self.new_name:
            self.scope.claim(name, self.span)
        definition = definition_of(old.kind)
        sources = [self.flows.get(source, source) for source in old.sources]
        ctx = self.assembly.context(name, definition, self.span, sources)
        ctx.original = old
        self.flows[old] = self.assembly.apply(definition, ctx, old.arguments, old.call)
        return self.flows[old]

    def applied(self, old: Applied) -> Applied:
        """The same labels, leading to the new layers, so that `other.conv1` can be referred to."""
        return replace(
            old,
            result=self.flows.get(old.result, old.result),
            entry=self.flows.get(old.entry, old.entry),
            item=self.items.get(old.item),
            inner={label: self.applied(inner) for label, inner in old.inner.items()},
        )
