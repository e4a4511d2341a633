"""How many steps a loop will take at least, known before it is unrolled.

Unrolling `repeat 1000 { repeat 1000 { … } }` as far as the limit would take many seconds. This walk
multiplies instead. It runs no layer, so whatever depends on a shape or on a loop's variable is
unknown to it, and counts as nothing. It may therefore count too few steps, but never too many.
"""

from contextlib import suppress

from dlfc.compiler.base import limits
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.frontend import syntax
from dlfc.compiler.frontend.evaluator import Evaluator
from dlfc.compiler.frontend.flow import Unknown
from dlfc.compiler.frontend.loops import passes_of
from dlfc.compiler.frontend.report import AlreadyReportedError, Report
from dlfc.compiler.frontend.signatures import UserBlock
from dlfc.compiler.frontend.values import FAILED, Bound, Environment, Given


class _WithoutShapes(Evaluator):
    def __init__(self) -> None:
        super().__init__(Report())  # mistakes are for lowering to report, when it gets to them
        self.current = Unknown()

    def label(self, name: syntax.Name, frame: Environment) -> None:
        """A step that has not run yet might give the same label another shape."""


class Forecast:
    def __init__(self, top: Environment) -> None:
        self.top = top
        self.evaluator = _WithoutShapes()
        self.blocks: dict[UserBlock, int] = {}
        self.depth = 0

    def one_pass(self, loop: syntax.Loop, frame: Environment) -> int:
        """Even an empty pass counts as a step."""
        variables = loop.variables if isinstance(loop, syntax.For) else ()
        return max(1, self.body(loop.body, Environment(frame, _unknown(*variables))))

    def body(self, body: syntax.Body, frame: Environment) -> int:
        if self.depth > limits.SCOPE_DEPTH.most:
            return 0  # lowering will refuse it for that
        steps = 0
        self.depth += 1
        for statement in body.statements:
            if isinstance(statement, syntax.Chain):
                steps += sum(1 + self.inside(step, frame) for step in statement.steps)
            elif isinstance(statement, syntax.Let):
                frame.variables.update(_unknown(statement.name))
            else:
                break  # an `if` may define names, on which the rest then depends
        self.depth -= 1
        return steps

    def inside(self, step: syntax.Step, frame: Environment) -> int:
        match step.action:
            case syntax.Body() as group:
                return self.body(group, Environment(frame))
            case (syntax.Repeat() | syntax.For()) as loop:
                with suppress(Error, AlreadyReportedError):
                    count = len(passes_of(loop, frame, self.evaluator).items)
                    return count and count * self.one_pass(loop, frame)
            case syntax.Call(callee=syntax.Name(text=name)) if block := _block_named(name, frame):
                return self.block(block)
            case syntax.Name(text=name) if block := _block_named(name, frame):
                return self.block(block) if block.stands_alone else 0  # or else it is a label
        return 0

    def block(self, block: UserBlock) -> int:
        if block not in self.blocks:
            self.blocks[block] = 0  # for any call of itself
            arguments = _unknown(*(each.name for each in block.syntax.parameters))
            self.blocks[block] = self.body(block.syntax.body, Environment(self.top, arguments))
        return self.blocks[block]


def _unknown(*names: syntax.Name) -> dict[str, Given]:
    return {name.text: Given(FAILED, name.span, name.span) for name in names}


def _block_named(name: str, frame: Environment) -> UserBlock | None:
    variable = frame.variable(name)
    callee = variable.value.callee if variable and isinstance(variable.value, Bound) else None
    return callee if isinstance(callee, UserBlock) else None
