"""The network's inputs and outputs."""

from collections.abc import Mapping, Sequence

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.source import Span
from dlfc.compiler.frontend import syntax
from dlfc.compiler.frontend.flow import Flow, Undecided, known
from dlfc.compiler.frontend.report import AlreadyReportedError, Report
from dlfc.compiler.frontend.values import Applied, described
from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.ir.program import Layer, Program, Scope
from dlfc.compiler.layers.arguments import value_text

DEFAULT_INPUT = "input"
DEFAULT_OUTPUT = "output"


class Boundary:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.inputs: dict[str, Layer] = {}
        self.outputs: dict[str, Layer] = {}
        self.just_declared: list[str] = []

    def check_new_input(self, label: str | None, span: Span) -> None:
        if self.inputs and (label is None or DEFAULT_INPUT in self.inputs):
            unlabelled = self.inputs[DEFAULT_INPUT].span if label else span
            raise Error(
                "with several inputs, each needs a label",
                unlabelled,
                help=f"write `name: {unlabelled.text}`",
            )

    def add_input(self, layer: Layer) -> Layer:
        """Returns the first input, which is what `input` means in the network."""
        self.inputs[layer.name] = layer
        return next(iter(self.inputs.values()))

    def after_statement(self, chain: syntax.Chain, flow: Flow) -> Flow:
        """After declarations in a row, the last one is no likelier meant than the first."""
        if isinstance(chain.steps[-1].action, syntax.Declaration) and isinstance(flow, Layer):
            self.just_declared.append(flow.name)
            return Undecided(tuple(self.just_declared[:9])) if self.just_declared[1:] else flow
        self.just_declared = []
        return flow

    def add_output(self, label: syntax.Name, value: object) -> None:
        if not isinstance(value, Applied):
            raise Error(f"`output` lists labels, but this is {described(value)}", label.span)
        if label.text in self.outputs:
            raise Error(f"`{label.text}` is listed twice", label.span)
        self.outputs[label.text] = known(value.result, label.span)

    def program(
        self, root: Scope, last: Flow, nodes: Sequence[Node], settings: Mapping[str, object]
    ) -> Program:
        if self.report:
            raise AlreadyReportedError
        outputs = self.outputs or {DEFAULT_OUTPUT: known(last, root.span)}
        graph = Graph(
            tuple(nodes),
            {name: layer.result for name, layer in self.inputs.items()},
            {name: layer.result for name, layer in outputs.items()},
        )
        for name, layer in self.inputs.items():
            if not graph.users[layer.result] and layer.result not in graph.results:
                help = f"start a chain with `{name} -> …`, or remove it"
                self.report.add(Error(f"the input `{name}` is never used", layer.span, help=help))
            elif outputs.get(name, layer) is not layer:
                message = f"`{name}` would name both this input and an output"
                self.report.add(Error(message, layer.span, help="give the input another label"))
        hyperparameters = {name: value_text(value, 400) for name, value in settings.items()}
        return Program(root.call, graph, root, outputs, hyperparameters)
