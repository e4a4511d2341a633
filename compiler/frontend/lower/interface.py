"""The network's interface: declaring its inputs, and listing its outputs."""

from collections.abc import Mapping, Sequence

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import listed
from dlfc.compiler.base.source import Span
from dlfc.compiler.frontend import syntax
from dlfc.compiler.frontend.lower.values import (
    CurrentValue,
    Partial,
    SeveralInputs,
    StepResult,
    described,
    known,
)
from dlfc.compiler.frontend.report import ErrorReport
from dlfc.compiler.frontend.resolve import signatures
from dlfc.compiler.ir import Graph, Node
from dlfc.compiler.ir.program import Layer, Program, Scope
from dlfc.compiler.layers import DEFINITIONS, Definition, Role
from dlfc.compiler.layers.arguments import value_text

DEFAULT_INPUT = "input"
DEFAULT_OUTPUT = "output"


class Interface:
    def __init__(self, report: ErrorReport) -> None:
        self.report = report
        self.inputs: dict[str, Layer] = {}
        self.outputs: dict[str, Layer] = {}
        self.just_declared: list[str] = []

    def check_new_input(self, label: str | None, span: Span) -> None:
        if self.inputs and (label is None or DEFAULT_INPUT in self.inputs):
            unlabelled = self.inputs[DEFAULT_INPUT].span if label else span
            help = f"write `name: {unlabelled.text}`"
            raise Error("with several inputs, each needs a label", unlabelled, help=help)

    def add_input(self, layer: Layer) -> Layer:
        """Returns the first input, which is what `input` means in the network."""
        self.inputs[layer.name] = layer
        return next(iter(self.inputs.values()))

    def after_statement(self, chain: syntax.Chain, current: CurrentValue) -> CurrentValue:
        """After several declarations in a row, the program must say which input comes next."""
        if isinstance(chain.steps[-1].action, syntax.Declaration) and isinstance(current, Layer):
            self.just_declared.append(current.name)
            several = len(self.just_declared) > 1
            return SeveralInputs(tuple(self.just_declared[:9])) if several else current
        self.just_declared = []
        return current

    def add_output(self, label: syntax.Name, value: object) -> None:
        if not isinstance(value, StepResult):
            raise Error(f"`output` lists labels, but this is {described(value)}", label.span)
        if label.text in self.outputs:
            raise Error(f"`{label.text}` is listed twice", label.span)
        self.outputs[label.text] = known(value.result, label.span)

    def program(
        self, root: Scope, last: CurrentValue, nodes: Sequence[Node], lets: Mapping[str, object]
    ) -> Program:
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
        hyperparameters = {name: value_text(value, 400) for name, value in lets.items()}
        return Program(root.call, graph, root, outputs, hyperparameters)


def check_declaration_place(in_network: bool, starts_chain: bool, span: Span) -> None:
    if not in_network:
        help = "here, `input` alone is the value that entered this block, group or loop iteration"
        raise Error("inputs are declared directly in the network", span, help=help)
    if not starts_chain:
        raise Error("an input starts a statement: nothing flows into it", span)


def input_kind(value: object, span: Span) -> tuple[Definition, Partial]:
    match value:
        case Partial(callee=Definition(role=Role.INPUT) as kind):
            if not value.arguments:
                signatures.match(kind, (), span)  # reports the missing arguments
            return kind, value
    kinds = (f"`{each.signature}`" for each in DEFINITIONS.values() if each.role is Role.INPUT)
    help = f"write {listed(kinds, 'or')}; to go on from the input, write `input -> …`"
    raise Error(f"{described(value)} is not a kind of input", span, help=help)
