"""A model with operators that dlfc lacks, as a flat program that can still be counted and drawn."""

from dlfc.compiler.base.diagnostics import Diagnostic
from dlfc.compiler.base.notation import listed
from dlfc.compiler.base.source import Source, Span
from dlfc.compiler.frontend.assembly import Assembly
from dlfc.compiler.frontend.naming import OpenScope
from dlfc.compiler.importer.onnx.names import short_names
from dlfc.compiler.importer.onnx.printing import layer_call
from dlfc.compiler.importer.onnx.steps import NOWHERE, UNSUPPORTED, Flow, Step, applied
from dlfc.compiler.ir import Graph, Origin
from dlfc.compiler.ir.program import Category, Effect, Layer, LayerFacts, Notation, Program
from dlfc.compiler.ops import Opaque

LONGEST_NAME = 200
GAP = LayerFacts(Category.UNSUPPORTED, Effect.TRANSFORMS, Notation("function"), keeps_shape=False)


def incomplete_program(name: str, flow: Flow) -> Program:
    assembly, steps = Assembly(), flow.steps()
    wished = short_names(steps) | {step: label for label, step in flow.inputs.items()}
    scope = OpenScope("", frozenset(wished.values()), {})
    layers: dict[Step, Layer] = {}
    twins: dict[Step, Layer] = {}
    for step in steps:
        label = _label(scope, wished[step], step.kind)
        sources = [layers[source] for source in step.sources]
        if step.kind == UNSUPPORTED:
            layers[step] = _gap(assembly, step, sources, label)
            continue
        text = layer_call(step.kind, step.arguments)
        span = Span(Source(name, text), 0, len(text))
        original = twins.get(step.twin) if step.twin else None
        layers[step] = applied(assembly, step, sources, label, span, original)
        if step.twin:
            twins[step.twin] = layers[step]
    scope.children += layers.values()
    outputs = {label: layers[step] for label, step in flow.outputs.items()}
    graph = Graph(
        tuple(assembly.builder.nodes),
        {layers[step].name: layers[step].result for step in flow.inputs.values()},
        {label: layer.result for label, layer in outputs.items()},
    )
    root = scope.close("network", name, NOWHERE, layers[steps[-1]])
    return Program(name, graph, root, outputs, {}, gaps=_diagnostics(steps))


def _label(scope: OpenScope, wished: str, kind: str) -> str:
    if 0 < len(wished) <= LONGEST_NAME and wished not in scope.taken:
        return scope.claim(wished, NOWHERE)
    return scope.automatic_name(kind, NOWHERE)


def _gap(assembly: Assembly, step: Step, sources: list[Layer], name: str) -> Layer:
    assembly.builder.origin = Origin((name,))
    node = assembly.builder.emit(Opaque(step.shape), *(source.result for source in sources))
    operator = step.arguments["operator"]
    call = f"{operator} ({UNSUPPORTED if step.arguments['reason'] else 'unknown shape'})"
    return Layer(name, operator, GAP, {}, call, NOWHERE, tuple(sources), node)


def _diagnostics(steps: list[Step]) -> tuple[Diagnostic, ...]:
    """One for each operator and reason, with all its nodes."""
    nodes: dict[tuple[str, str], list[str]] = {}
    for step in steps:
        if step.kind == UNSUPPORTED and step.arguments["reason"]:
            key = (step.arguments["operator"], step.arguments["reason"])
            nodes.setdefault(key, []).append(f"`{step.name}`")
    return tuple(
        Diagnostic(
            f"unsupported {operator}: {reason}",
            notes=tuple(f"at {listed(names[i : i + 4])}" for i in range(0, len(names), 4)),
        )
        for (operator, reason), names in nodes.items()
    )
