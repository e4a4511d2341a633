"""Finding out quickly whether a program goes past a limit.

A few lines can unroll into millions of steps, and building their layers all the way to the limit
would take many seconds. A dry run takes the same steps with the same interpreter, but skips the
slow part, which is running the definition of each layer. It needs only the shapes, because
nothing else about a layer can decide an `if` or the length of a loop.
"""

import re
from collections.abc import Hashable, Mapping, Sequence

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.limits import LimitError
from dlfc.compiler.base.source import Span
from dlfc.compiler.base.spelling import fold_name
from dlfc.compiler.frontend import syntax
from dlfc.compiler.frontend.lower.builder import LayerBuilder, OpenScope
from dlfc.compiler.frontend.lower.interpreter import Lowering
from dlfc.compiler.frontend.lower.values import Partial
from dlfc.compiler.frontend.report import AlreadyReportedError, ErrorReport
from dlfc.compiler.ir.program import Layer
from dlfc.compiler.layers import Definition


def check_limits(file: syntax.File, report: ErrorReport) -> None:
    sources = {each.source for each in file.with_used}
    sources |= {let.value.span.source for let in file.every_let}  # a `-D` is a source too
    reads_shapes = any(
        re.search(r"\b(channels|shape|attention)\b", fold_name(each.text)) for each in sources
    )
    _DryRun(_MemoizingBuilder(reads_shapes), report).network(file)


class _DryRun(Lowering):
    def record(self, error: Error | AlreadyReportedError, scope: OpenScope | None = None) -> None:
        if isinstance(error, LimitError):  # the real run reports all other errors
            raise error


class _MemoizingBuilder(LayerBuilder):
    """Layers with equal arguments and input types get the result of the first of them. If the
    program never asks for a shape, any result will do, and all layers get the same one."""

    def __init__(self, reads_shapes: bool) -> None:
        super().__init__()
        self._reads_shapes = reads_shapes
        self._built: dict[Hashable, Layer] = {}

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
        key = None
        if self._reads_shapes:
            key = (definition, *arguments.values(), *[source.result.type for source in sources])
        if not (built := self._built.get(key)):
            built = self._built[key] = super().add(name, definition, arguments, sources, span, "")
        kind, facts = definition.name, definition.facts
        weights = built.weights  # `unembed` reads those of its label
        return Layer(name, kind, facts, arguments, "", span, tuple(sources), built.result, weights)
