"""`reuse(label)`: applying the label's layers again, to another value, with the same weights."""

from dataclasses import dataclass, field, replace

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.source import Span
from dlfc.compiler.frontend.lower.builder import LayerBuilder, OpenScope
from dlfc.compiler.frontend.lower.values import CurrentValue, StepResult, known
from dlfc.compiler.ir.program import Category, Layer, Scope
from dlfc.compiler.layers import definition_of


@dataclass
class Copier:
    """Copies the layers of one earlier step under a new name."""

    name: str
    span: Span
    scope: OpenScope
    builder: LayerBuilder
    values: dict[CurrentValue, Layer] = field(default_factory=dict)  # from old results to new
    items: dict[Layer | Scope | None, Layer | Scope] = field(default_factory=dict)  # likewise

    def copy(self, original: StepResult, entry: Layer) -> StepResult:
        known(original.result, self.span)
        item = original.item
        if item is None or (isinstance(item, Layer) and item.category is Category.INPUT):
            raise Error(
                f"`{original}` names a value, and no layers that could be applied again",
                self.span,
                help="label a layer, a block or a group: `encoder: { … }`",
            )
        layers = [item] if isinstance(item, Layer) else list(item.layers())
        if layers and not any(original.entry in layer.sources for layer in layers):
            raise Error(
                f"the layers of `{original}` never read the value that enters them, so they would "
                "ignore this one too",
                self.span,
                help=f"say which value they take before the label: `x -> {original}: {{ … }}`",
            )
        self.values[original.entry] = entry
        self._copy_item(item, item.name)
        return self._copy_labels(original)

    def _copy_item(self, old: Layer | Scope, old_prefix: str) -> Layer | Scope:
        self.builder.count_step(self.span)
        name = self.name + old.name.removeprefix(old_prefix)
        if isinstance(old, Layer):
            self.items[old] = self.values[old] = self._copy_layer(old, name)
        else:
            children = tuple(self._copy_item(child, old_prefix) for child in old.children)
            result = self.values.get(old.result, old.result) if old.result else None
            reuses = old.reuses or old.name
            self.items[old] = Scope(name, old.kind, old.call, self.span, children, reuses, result)
        return self.items[old]

    def _copy_layer(self, old: Layer, name: str) -> Layer:
        if name != self.name:
            self.scope.claim(name, self.span)
        sources = [self.values.get(source, source) for source in old.sources]
        definition = definition_of(old.kind)
        return self.builder.add(name, definition, old.arguments, sources, self.span, old.call, old)

    def _copy_labels(self, old: StepResult) -> StepResult:
        """The same labels lead to the new layers, so that `other.conv1` can be referred to."""
        return replace(
            old,
            result=self.values.get(old.result, old.result),
            entry=self.values.get(old.entry, old.entry),
            item=self.items.get(old.item),
            inner={label: self._copy_labels(inner) for label, inner in old.inner.items()},
        )
