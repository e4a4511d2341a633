"""Working out expressions, while the program is being lowered.

There is a method for each class of expression in `syntax.py`. A call of a layer only binds its
arguments and gives a value: `lowering.py` applies it.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from dlfc.compiler.base import limits
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted
from dlfc.compiler.base.source import Span
from dlfc.compiler.frontend import arithmetic, built_in, labels, references, signatures, syntax
from dlfc.compiler.frontend.arithmetic import NUMBERS
from dlfc.compiler.frontend.binding import checked
from dlfc.compiler.frontend.flow import Flow, NoInput, known
from dlfc.compiler.frontend.report import AlreadyReportedError, Report
from dlfc.compiler.frontend.values import (
    FAILED,
    Applied,
    Bound,
    Environment,
    Function,
    Given,
    ListValue,
    Merge,
    call_text,
    described,
)
from dlfc.compiler.layers import Definition, Role
from dlfc.compiler.layers.arguments import value_text

AS_WRITTEN = re.compile(r"\d{1,9}([x×]\d{1,9}){1,3}|[\d.]{1,9} ?/ ?[\d.]{1,9}")


class Evaluator:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.current: Flow = NoInput()  # what `channels` looks at; lowering keeps it up to date
        self.operations_left = limits.OPERATIONS.most
        self.rules: Mapping[type, Callable[[Any, Environment], object]] = {
            syntax.Name: self.name,
            syntax.Number: lambda number, frame: number.value,
            syntax.Quoted: self.quoted,
            syntax.ListDisplay: self.list_display,
            syntax.Unary: self.unary,
            syntax.Operation: self.operation,
            syntax.Conditional: self.conditional,
            syntax.Index: self.index,
            syntax.Call: self.call,
        }

    def spend(self, operations: int, span: Span) -> None:
        """Slower work, such as binding a call, counts as several, so that the limit bounds time."""
        self.operations_left -= operations
        if self.operations_left < 0:
            raise limits.OPERATIONS.error(span)

    def value(self, expression: syntax.Expression, frame: Environment) -> object:
        self.spend(1, expression.span)
        return self.rules[type(expression)](expression, frame)

    def given(self, expression: syntax.Expression, frame: Environment) -> Given:
        variable = frame.variable(expression.text) if isinstance(expression, syntax.Name) else None
        cause = variable.cause if variable else expression.span
        return Given(self.value(expression, frame), expression.span, cause)

    def step_value(self, expression: syntax.Expression, frame: Environment) -> object:
        """Where a step or a label is expected, a label wins over a variable of the same name."""
        name = labels.as_label(expression)
        return (name and self.label(name, frame)) or self.value(expression, frame)

    def label(self, name: syntax.Name, frame: Environment) -> Applied | None:
        return references.labelled(name, frame)

    def name(self, name: syntax.Name, frame: Environment) -> object:
        if variable := frame.variable(name.text):
            if variable.value is FAILED:
                raise AlreadyReportedError
            return variable.value
        self.report.stop_if_refused(name.span)
        return self.label(name, frame) or self.built_in(name, frame)

    def built_in(self, name: syntax.Name, frame: Environment) -> object:
        value = built_in.look_up(name.text)
        if value is built_in.CHANNELS:
            return known(self.current, name.span).shape[0]
        if value is built_in.INPUT:
            return Applied(frame.entry or NoInput(), NoInput())
        if value is not None:
            return value
        if self.report:  # a mistake may have kept its definition from running
            raise AlreadyReportedError
        raise Error(
            f"`{name.text}` does not exist here",
            name.span,
            notes=["the branch or loop pass that would define it was not taken"],
        )

    def quoted(self, quoted: syntax.Quoted, frame: Environment) -> object:
        raise AlreadyReportedError  # by the resolver

    def list_display(self, display: syntax.ListDisplay, frame: Environment) -> object:
        return ListValue.of([self.value(item, frame) for item in display.items], display.span)

    def unary(self, unary: syntax.Unary, frame: Environment) -> object:
        value, user = self.value(unary.operand, frame), f"`{unary.operator}`"
        if unary.operator == "not":
            return not arithmetic.boolean(value, user, unary.operand.span)
        number = arithmetic.number(value, user, unary.operand.span)
        return -number if unary.operator == "-" else number

    def operation(self, operation: syntax.Operation, frame: Environment) -> object:
        left = self.value(operation.first, frame)
        for symbol, operand in operation.rest:
            self.operations_left -= 1
            if symbol in arithmetic.OPERATORS:
                right = self.value(operand, frame)
                if type(left) not in NUMBERS or type(right) not in NUMBERS:
                    arithmetic.number(left, f"`{symbol}`", operation.first.span)
                    arithmetic.number(right, f"`{symbol}`", operand.span)
                left = arithmetic.calculate(symbol, left, right, operation.span)
            elif symbol in ("==", "!="):
                self.spend(_cost(left), operation.span)
                same = arithmetic.equal(left, self.value(operand, frame), operation.span)
                left = same == (symbol == "==")
            elif arithmetic.boolean(left, f"`{symbol}`", operation.first.span) == (symbol == "or"):
                break  # `true or …` and `false and …` are decided
            else:
                left = arithmetic.boolean(self.value(operand, frame), f"`{symbol}`", operand.span)
        return left

    def condition(self, expression: syntax.Expression, frame: Environment) -> bool:
        return arithmetic.boolean(self.value(expression, frame), "`if`", expression.span)

    def conditional(self, choice: syntax.Conditional, frame: Environment) -> object:
        chosen = choice.then if self.condition(choice.condition, frame) else choice.otherwise
        return self.value(chosen, frame)

    def index(self, index: syntax.Index, frame: Environment) -> object:
        items = arithmetic.sequence(self.value(index.target, frame), "`[ ]`", index.target.span)
        position = arithmetic.integer(self.value(index.index, frame), "`[ ]`", index.index.span)
        if not -len(items) <= position < len(items):
            raise Error(
                f"the index is {position}, but the list has {counted(len(items), 'element')}",
                index.index.span,
                notes=["indices count from 0"],
            )
        return items[position]

    def call(self, call: syntax.Call, frame: Environment) -> object:
        self.report.stop_if_refused(call.span)
        match self.callee(call.callee, frame):
            case Function() as function:
                return self.call_function(function, call, frame)
            case Bound(arguments=arguments) as bound if not arguments:
                return self.bind(bound.callee, call, frame)
            case Bound() as bound if not call.arguments:
                return bound
            case Bound() as bound:
                raise Error(f"{bound} has its arguments already", call.span)
            case Applied() as label:
                raise Error(
                    f"`{label}` is a result, and cannot be called",
                    call.callee.span,
                    help="declare an input as `input image(…)`, `input vector(…)` or "
                    "`input tensor(…)`"
                    if label.label == "input"
                    else f"to apply its layers again, write reuse({label})",
                )
            case other:
                raise Error(f"{described(other)} cannot be called", call.callee.span)

    def callee(self, expression: syntax.Expression, frame: Environment) -> object:
        """A label or a number does not hide a layer here, so that `dropout(dropout)` works."""
        if isinstance(expression, syntax.Name):
            own = frame.variable(expression.text)
            ours = built_in.look_up(expression.text)
            hidden = own and (isinstance(own.value, Bound | Function) or own.value is FAILED)
            if isinstance(ours, Bound | Function) and not hidden:
                return ours
        return self.value(expression, frame)

    def call_function(self, function: Function, call: syntax.Call, frame: Environment) -> object:
        count = len(call.arguments)
        if any(argument.name for argument in call.arguments):
            raise Error(f"{function} takes no named arguments", call.span)
        if not function.least <= count <= function.most:
            bound = function.least if count < function.least else function.most
            side = "at least" if count < function.least else "at most"
            raise Error(f"{function} takes {side} {counted(bound, 'argument')}", call.span)
        evaluate = self.step_value if function in built_in.TAKE_A_LABEL else self.value
        values = [evaluate(signatures.plain_expression(each), frame) for each in call.arguments]
        result = function.run(call.span, *values)
        reads_list = function.name in ("min", "max")
        self.spend(2 + _cost(values[0] if reads_list else result), call.span)
        return result

    def bind(self, callee: signatures.Callee, call: syntax.Call, frame: Environment) -> object:
        matched = signatures.match(callee, call.arguments, call.span)
        if isinstance(callee, Definition) and callee.role is Role.MERGE:
            return Merge(callee, tuple(argument.chain for argument in call.arguments), frame)
        self.spend(10, call.span)
        given = {name: [self.given(each, frame) for each in matched[name]] for name in matched}
        arguments = checked(callee, given)
        texts = (_shown(each) for several in given.values() for each in several)
        names = (argument.name.text if argument.name else None for argument in call.arguments)
        return Bound(callee, arguments, call_text(callee.name, zip(names, texts, strict=True)))


def _shown(argument: Given) -> str:
    """Its value, but `5×5` and `1/255` as they were written: that says more than 0.00392157."""
    if AS_WRITTEN.fullmatch(argument.span.source.text, argument.span.start, argument.span.end):
        return argument.span.text.replace("x", "×")
    return value_text(argument.value)


def _cost(value: object) -> int:
    return value.size if isinstance(value, ListValue) else 0
