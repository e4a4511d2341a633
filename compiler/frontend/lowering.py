"""From the syntax tree to a program.

Lowering runs the source as an interpreter would, except that a layer adds nodes to a graph instead
of computing. Loops unroll, conditions are decided and blocks are expanded along the way.

The state that it threads through is the *flow*: the current value. Read `body`, `chain`, `step` and
`apply`, in that order; `layer` is where a step at last becomes nodes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from dlfc.compiler.base import limits
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.source import Span
from dlfc.compiler.frontend import labels, loops, recovery, signatures, step_errors, syntax
from dlfc.compiler.frontend.assembly import Assembly, all_arguments
from dlfc.compiler.frontend.boundary import DEFAULT_INPUT, Boundary
from dlfc.compiler.frontend.evaluator import Evaluator
from dlfc.compiler.frontend.flow import Flow, NoInput, Unknown, known
from dlfc.compiler.frontend.forecast import Forecast
from dlfc.compiler.frontend.naming import OpenScope
from dlfc.compiler.frontend.report import AlreadyReportedError, Report
from dlfc.compiler.frontend.reuse import replay
from dlfc.compiler.frontend.signatures import UserBlock
from dlfc.compiler.frontend.values import (
    FAILED,
    Applied,
    Bound,
    Environment,
    Given,
    Merge,
    Reuse,
    call_text,
)
from dlfc.compiler.ir.program import Layer, Program, ScopeKind
from dlfc.compiler.layers import Definition, Role, definition_of
from dlfc.compiler.layers.arguments import value_text


def lower(file: syntax.File, report: Report) -> Program:
    return _Lowering(report).program(file)


@dataclass(frozen=True)
class _Place:
    """Where a step stands."""

    scope: OpenScope  # gives it its name, and collects what it makes
    frame: Environment  # the names that it sees
    entry: Flow  # the current value
    span: Span
    name: str | None = None  # its full name, if a label or a loop fixes that
    leading: bool = False  # whether it starts a statement or an operand

    def name_as(self, kind: str) -> str:
        return self.name or self.scope.automatic_name(kind, self.span)


class _Lowering:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.evaluator = Evaluator(report)
        self.assembly = Assembly()
        self.boundary = Boundary(report)
        self.top = Environment()
        self.forecast = Forecast(self.top)
        self.open_merges = 0
        self.written: dict[syntax.Body, frozenset[str]] = {}
        self.leading_labels: list[tuple[Applied, syntax.Chain]] = []

    def program(self, file: syntax.File) -> Program:
        for block in file.blocks:
            span = block.name.span
            self.top.variables[block.name.text] = Given(Bound(UserBlock(block)), span, span)
        for let in file.lets:
            self.let(let, NoInput(), self.top)
        network = file.network
        scope = OpenScope("", self.written_labels(network.body), {})
        last = self.body(network.body, NoInput(), scope, Environment(self.top))
        root = scope.close("network", network.name.text, network.name.span, last)
        settings = {let.name.text: self.top.variables[let.name.text].value for let in file.lets}
        return self.boundary.program(root, last, self.assembly.builder.nodes, settings)

    def written_labels(self, body: syntax.Body) -> frozenset[str]:
        if body not in self.written:
            self.written[body] = frozenset(label.text for label in labels.written_in(body))
        return self.written[body]

    def record(self, error: Error | AlreadyReportedError, scope: OpenScope | None = None) -> None:
        """Inside a block, a mistake may be the caller's, so a note says which call it was."""
        if isinstance(error, Error):
            if scope and scope.caller and not isinstance(error, limits.LimitError):
                error = Error.of(
                    replace(d, notes=(*d.notes, scope.caller)) for d in error.diagnostics
                )
            self.report.add(error)

    # Statements

    def body(self, body: syntax.Body, flow: Flow, scope: OpenScope, frame: Environment) -> Flow:
        for statement in body.statements:
            try:
                flow = self.statement(statement, flow, scope, frame)
            except (Error, AlreadyReportedError) as error:
                self.record(error, scope)
                flow = Unknown()
        return flow

    def statement(
        self, statement: syntax.Statement, flow: Flow, scope: OpenScope, frame: Environment
    ) -> Flow:
        match statement:
            case syntax.Let():
                self.let(statement, flow, frame)
            case syntax.If():
                for condition, branch in statement.branches:
                    self.evaluator.current = flow
                    self.evaluator.spend(2, statement.span)
                    if condition is None or self.evaluator.condition(condition, frame):
                        return self.body(branch, flow, scope, frame)
            case syntax.Output():
                self.report.stop_if_refused(statement.span)
                for label in statement.labels:
                    self.boundary.add_output(label, self.evaluator.step_value(label, frame))
            case syntax.Chain():
                return self.chain_statement(statement, flow, scope, frame)
        return flow

    def let(self, let: syntax.Let, flow: Flow, frame: Environment) -> None:
        self.evaluator.current = flow
        self.evaluator.spend(4, let.span)
        try:
            frame.variables[let.name.text] = self.evaluator.given(let.value, frame)
        except (Error, AlreadyReportedError) as error:
            self.record(error)
            frame.variables[let.name.text] = Given(FAILED, let.span, let.span)

    def chain_statement(
        self, chain: syntax.Chain, flow: Flow, scope: OpenScope, frame: Environment
    ) -> Flow:
        """A label that leads an otherwise unlabelled line turns ambiguous when the line ends."""
        outer, self.leading_labels = self.leading_labels, []
        result = self.boundary.after_statement(chain, self.chain(chain, flow, scope, frame))
        for applied, line in self.leading_labels:
            applied.line = line
        self.leading_labels = outer
        return result

    def chain(self, chain: syntax.Chain, flow: Flow, scope: OpenScope, frame: Environment) -> Flow:
        for position, step in enumerate(chain.steps):
            place = _Place(scope, frame, flow, step.action.span, leading=position == 0)
            applied = self.step(step, place)
            if position == 0 and step.label and not chain.steps[-1].label:
                self.leading_labels.append((applied, chain))
            flow = applied.result
        return flow

    # Steps

    def step(self, step: syntax.Step, place: _Place) -> Applied:
        """A mistake ends this step only. The next one goes on from what is still known."""
        self.assembly.count_step(step.span)
        self.evaluator.current = place.entry
        value = None
        try:
            if step.label:
                step_errors.check_label(step.label, place.frame)
                full_name = place.scope.full_name(step.label.text)
                place = replace(place, name=place.scope.claim(full_name, step.label.span))
            if isinstance(step.action, syntax.Expression):
                value = recovery.intended_layer(step.action, place.frame)
                value = self.evaluator.step_value(step.action, place.frame)
                applied = self.apply(value, place)
            else:
                applied = self.construct(step.action, place)
        except (Error, AlreadyReportedError) as error:
            self.record(error, place.scope)
            result = recovery.after_mistake(value, place.entry, place.span, self.assembly)
            applied = Applied(result, place.entry)
        if applied.item:
            place.scope.children.append(applied.item)
        if step.label:
            applied.label, applied.line = step.label.text, None
            place.frame.labels[step.label.text] = applied
        return applied

    def construct(
        self, action: syntax.Body | syntax.Declaration | syntax.Loop, place: _Place
    ) -> Applied:
        match action:
            case syntax.Declaration():
                return self.declaration(action, place)
            case syntax.Body():
                frame = Environment(place.frame, entry=place.entry)
                return self.scope_of(action, frame, place.name_as("group"), "group", "", place)
            case _:
                return self.loop(action, place)

    def apply(self, value: object, place: _Place) -> Applied:
        match value:
            case Applied() if place.leading:
                return Applied(value.result, place.entry)
            case Reuse(original):
                entry, name = known(place.entry, place.span), place.name_as("reuse")
                return replay(original, entry, name, place.span, place.scope, self.assembly)
            case Merge():
                return self.merge(value, place)
            case Bound(callee=callee):
                if not value.arguments:
                    signatures.match(callee, (), place.span)  # says what is missing
                if isinstance(callee, UserBlock):
                    return self.block(callee, value, place)
                if callee.role is Role.STACK:
                    return self.stack(callee, value, place)
                if callee.role is Role.LAYER:
                    name = place.name_as(callee.name)
                    return self.layer(callee, value, name, [known(place.entry, place.span)], place)
        raise step_errors.not_a_step(value, place.span)

    def layer(
        self, definition: Definition, bound: Bound, name: str, sources: list[Layer], place: _Place
    ) -> Applied:
        ctx = self.assembly.context(name, definition, place.span, sources, bound.spans)
        layer = self.assembly.apply(definition, ctx, all_arguments(definition, bound), str(bound))
        return Applied(layer, place.entry, layer)

    def declaration(self, declaration: syntax.Declaration, place: _Place) -> Applied:
        step_errors.check_declaration_place(place.scope.depth == 0, place.leading, place.span)
        place.frame.entry = place.frame.entry or Unknown()  # until the declaration proves right
        bound = self.evaluator.value(declaration.kind, place.frame)
        definition, bound = step_errors.input_kind(bound, declaration.kind.span)
        self.boundary.check_new_input(place.name, place.span)
        name = place.name or place.scope.claim(DEFAULT_INPUT, place.span)
        applied = self.layer(definition, bound, name, [], place)
        place.frame.entry = self.boundary.add_input(known(applied.result, place.span))
        return applied

    def merge(self, merge: Merge, place: _Place) -> Applied:
        self.open_merges += 1  # `let b = add(a, a)` nests merges with no brackets to count
        limits.SCOPE_DEPTH.check(self.open_merges, place.span)
        flows = [self.chain(each, place.entry, place.scope, merge.frame) for each in merge.operands]
        self.open_merges -= 1
        name = place.name_as(merge.definition.name)
        sources = [known(flow, each.span) for flow, each in zip(flows, merge.operands, strict=True)]
        return self.layer(merge.definition, Bound(merge.definition), name, sources, place)

    # Scopes

    def scope_of(
        self,
        body: syntax.Body,
        frame: Environment,
        name: str,
        kind: ScopeKind,
        call: str,
        place: _Place,
    ) -> Applied:
        written = self.written_labels(body)
        inner = place.scope.inner(name, written, place.span, call if kind == "block" else None)
        result = self.body(body, place.entry, inner, frame)
        scope = inner.close(kind, call, place.span, result)
        return Applied(result, place.entry, scope, frame.labels)

    def block(self, block: UserBlock, bound: Bound, place: _Place) -> Applied:
        frame = Environment(self.top, entry=place.entry)
        for parameter in block.syntax.parameters:  # a default sees the arguments before it
            name = parameter.name.text
            if name in bound.arguments:
                frame.variables[name] = bound.arguments[name]
            elif parameter.default:
                frame.variables[name] = self.evaluator.given(parameter.default, frame)
        name = place.name_as(block.name)
        return self.scope_of(block.syntax.body, frame, name, "block", str(bound), place)

    def stack(self, definition: Definition, bound: Bound, place: _Place) -> Applied:
        """A built-in that stands for several layers, as `pyramid` does, is a scope like a block."""
        name, flow = place.name_as(definition.name), place.entry
        ctx = self.assembly.context(name, definition, place.span, (), bound.spans)
        inner = place.scope.inner(name, frozenset(), place.span)
        for step in definition.call(ctx, all_arguments(definition, bound)):
            self.assembly.count_step(place.span)
            self.evaluator.current = flow
            value = _bound_step(step[0], step[1], place.span) if isinstance(step, tuple) else step
            applied = self.apply(value, _Place(inner, place.frame, flow, place.span))
            inner.children += [applied.item] if applied.item else []
            flow = applied.result
        return Applied(flow, place.entry, inner.close("block", str(bound), place.span, flow))

    def loop(self, loop: syntax.Loop, place: _Place) -> Applied:
        passes = loops.passes_of(loop, place.frame, self.evaluator)
        if len(passes.items) > 1:
            ahead = len(passes.items) * self.forecast.one_pass(loop, place.frame)
            limits.STEPS.check(self.assembly.steps + ahead, loop.span)
        name = place.name_as(passes.keyword)
        inner = place.scope.inner(name, frozenset(), place.span)
        flow, done = place.entry, {}
        for index, item in enumerate(passes.items):
            steps_before = self.assembly.steps
            pass_name = inner.claim(f"{name}.{index}", place.span)
            frame = Environment(place.frame, loops.variables_of(loop, item), entry=flow)
            applied = self.one_pass(loop.body, _Place(inner, frame, flow, place.span, pass_name))
            if self.assembly.steps == steps_before:
                self.assembly.count_step(place.span)
            applied.label = pass_name
            inner.children += [applied.item] if applied.item else []
            flow, done[str(index)] = applied.result, applied
        scope = inner.close("loop", passes.header, place.span, flow)
        return Applied(flow, place.entry, scope, done)

    def one_pass(self, body: syntax.Body, place: _Place) -> Applied:
        """Where the body is one unlabelled step, that step itself takes the pass's name."""
        assert place.name
        match body.statements:
            case (syntax.Chain(steps=(syntax.Step(label=None) as only,)),):
                inner = place.scope.inner(place.name, self.written_labels(body), place.span)
                here = replace(place, scope=inner, span=only.action.span, leading=True)
                applied = self.step(only, here)
                if inner.children != [applied.item]:  # a merge brings its operands' layers
                    applied.item = inner.close("pass", "", place.span, applied.result)
                applied.inner = {**applied.inner, **place.frame.labels}
                return applied
        return self.scope_of(body, place.frame, place.name, "pass", "", place)


def _bound_step(kind: str, arguments: Mapping[str, object], span: Span) -> Bound:
    given = {name: Given(value, span, span) for name, value in arguments.items()}
    text = call_text(kind, ((None, value_text(value)) for value in arguments.values()))
    return Bound(definition_of(kind), given, text)
