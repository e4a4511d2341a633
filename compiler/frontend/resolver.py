"""Checking names and calls without running anything.

Lowering sees only the branches that are taken and the blocks that are used. This walk sees all of
them, so a misspelling cannot lie in wait for another `-D`.
"""

import re

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.source import Span
from dlfc.compiler.frontend import built_in, hints, labels, signatures, syntax
from dlfc.compiler.frontend.frames import Frame, path_starts
from dlfc.compiler.frontend.report import Report
from dlfc.compiler.frontend.signatures import UserBlock
from dlfc.compiler.frontend.values import Bound

Names = Frame[syntax.Name, syntax.Name]  # each name with the place that defines it


def check_names(file: syntax.File, report: Report) -> None:
    _Resolver(file, report).check_file()


class _Resolver:
    def __init__(self, file: syntax.File, report: Report) -> None:
        self.file = file
        self.report = report
        self.blocks = {block.name: UserBlock(block) for block in file.blocks}
        self.every_label = {
            label.text: label
            for body in (*(block.body for block in file.blocks), file.network.body)
            for label in labels.written_in(body, nested=True)
        }
        self.label_parts = {part for label in self.every_label for part in label.split(".")}
        self.first_misuse: dict[str, Span] = {}

    def check_file(self) -> None:
        top = Names()
        for block in self.file.blocks:
            self.define(block.name, top)
        for let in self.file.lets:
            self.statement(let, top)
        for block in self.file.blocks:
            self.block(block, Names(top))
        statements = self.file.network.body.statements
        frame = Names(top)
        for statement in statements:
            self.statement(statement, frame, is_last=statement is statements[-1])

    def refuse(self, span: Span, error: Error) -> None:
        self.report.refuse(span)
        self.report.add(error)

    def define(self, name: syntax.Name, frame: Names) -> None:
        if earlier := frame.variable(name.text):
            self.report.add(
                Error(
                    f"`{name.text}` is already defined, on line {earlier.span.line}",
                    name.span,
                    notes=["a name keeps its value: a `let` in a loop would not accumulate"],
                    help="choose another name, or work the value out from the loop's variable",
                )
            )
        elif not name.text.isidentifier() and not name.text.replace(".", "_").isidentifier():
            self.report.add(Error("only a label may start with a digit", name.span))
        frame.variables[name.text] = name

    def block(self, block: syntax.Block, frame: Names) -> None:
        for parameter in block.parameters:
            if parameter.default:
                self.expression(parameter.default, frame)
            if parameter.name.text in frame.variables:
                message = f"{block.name.text} has two arguments named `{parameter.name.text}`"
                self.report.add(Error(message, parameter.name.span))
            frame.variables[parameter.name.text] = parameter.name
        self.body(block.body, frame)

    def body(self, body: syntax.Body, frame: Names) -> None:
        for statement in body.statements:
            self.statement(statement, frame)

    def statement(self, statement: syntax.Statement, frame: Names, is_last: bool = False) -> None:
        match statement:
            case syntax.Chain():
                self.chain(statement, frame)
            case syntax.Let():
                self.expression(statement.value, frame)
                self.define(statement.name, frame)
            case syntax.If():
                self.choice(statement, frame)
            case syntax.Output() if is_last:
                for label in statement.labels:
                    self.name(label, frame)
            case syntax.Output():
                message = "`output` can only be the network's last statement"
                self.refuse(statement.span, Error(message, statement.span))

    def choice(self, choice: syntax.If, frame: Names) -> None:
        """No branch sees another's names. Afterwards all may be there: `if` is not a scope."""
        branches = []
        for condition, body in choice.branches:
            if condition:
                self.expression(condition, frame)
            branches.append(Names(frame))
            self.body(body, branches[-1])
        for branch in branches:
            frame.variables.update(branch.variables)
            frame.labels.update(branch.labels)

    def chain(self, chain: syntax.Chain, frame: Names) -> None:
        for step in chain.steps:
            match step.action:
                case syntax.Body() as group:
                    self.body(group, Names(frame))
                case syntax.Repeat(count=count, body=body):
                    self.expression(count, frame)
                    self.body(body, Names(frame))
                case syntax.For() as loop:
                    self.expression(loop.values, frame)
                    inner = Names(frame)
                    for variable in loop.variables:
                        self.define(variable, inner)
                    self.body(loop.body, inner)
                case syntax.Declaration(kind=expression) | expression:
                    self.expression(expression, frame)
            if step.label:
                frame.labels[step.label.text] = step.label

    def expression(self, expression: syntax.Expression, frame: Names) -> None:
        match expression:
            case syntax.Name():
                self.name(expression, frame)
            case syntax.Quoted(span=span):
                self.refuse(span, _no_strings(span))
            case syntax.Call():
                self.call(expression, frame)
            case _:
                for part in syntax.parts(expression):
                    self.expression(part, frame)

    def call(self, call: syntax.Call, frame: Names) -> None:
        """The arguments of a call that is itself wrong are not looked at: one cause, one error."""
        if isinstance(call.callee, syntax.Name) and not self.is_known(call.callee.text, frame):
            self.name(call.callee, frame)
            return
        self.expression(call.callee, frame)
        try:
            if callee := self.callee(call.callee, frame):
                signatures.match(callee, call.arguments, call.span)
        except Error as error:
            self.refuse(call.span, error)
            return
        for argument in call.arguments:
            self.chain(argument.chain, frame)

    def callee(self, expression: syntax.Expression, frame: Names) -> signatures.Callee | None:
        """What is called, where that is plain without evaluating."""
        if not isinstance(expression, syntax.Name):
            return None
        if definition := frame.variable(expression.text):
            return self.blocks.get(definition)
        value = built_in.look_up(expression.text)
        return value.callee if isinstance(value, Bound) else None

    def is_known(self, name: str, frame: Names) -> bool:
        if frame.variable(name) or built_in.look_up(name) is not None:
            return True
        # Which labels a finished scope holds can depend on values. Lowering follows the path.
        return any(
            all(part.isdecimal() or part in self.label_parts for part in rest.split(".") if part)
            for scope in frame.outwards()
            for _, rest in path_starts(name, scope.labels)
        )

    def name(self, name: syntax.Name, frame: Names) -> None:
        if self.is_known(name.text, frame):
            return
        self.report.refuse(name.span)
        if name.text not in self.first_misuse:
            self.first_misuse[name.text] = name.span
            self.report.add(self.unknown(name, frame))

    def unknown(self, name: syntax.Name, frame: Names) -> Error:
        text = name.text
        if label := self.every_label.get(text):
            return Error(
                f"the label `{text}`, on line {label.span.line}, is not visible here",
                name.span,
                notes=["a label is visible after its step, in its own scope"],
                help="pass it to a block as an argument, or reach into a finished scope with a "
                f"path of labels, such as `scope.{text}`",
            )
        if later := next((let for let in self.file.lets if let.name.text == text), None):
            message = f"`{text}` is used before its `let`, on line {later.span.line}, has a value"
            return Error(message, name.span, help="a `let` must follow the ones that it uses")
        help = hints.for_name(text, frame.visible_names(), built_in.NAMES)
        automatic = re.fullmatch(r"(\D+)\d+", text.rpartition(".")[2])
        if automatic and isinstance(built_in.look_up(automatic[1]), Bound):
            help = f"only labels can be referred to: write `{automatic[0]}:` before that step"
        return Error(f"unknown name `{text}`", name.span, help=help)


def _no_strings(span: Span) -> Error:
    return Error(
        "words are written without quotes",
        span,
        notes=["the language has no strings"],
        help=f"remove the quotation marks: {span.text[1:-1]}",
    )
