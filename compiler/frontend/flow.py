"""The current value: a layer's result, or the reason why there is none."""

from dataclasses import dataclass

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import listed
from dlfc.compiler.base.source import Span
from dlfc.compiler.frontend.report import AlreadyReportedError
from dlfc.compiler.ir.program import Layer


@dataclass(frozen=True)
class NoInput:
    """No input has been declared yet."""


@dataclass(frozen=True)
class Undecided:
    """Several inputs were just declared, and nothing has said which one to go on from."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class Unknown:
    """An earlier mistake left the shape unknown. Layers that take it check only their arguments.

    Knowing that it is at least a vector lets the next `dense` pick the shapes up again.
    """

    is_vector: bool = False


Flow = Layer | NoInput | Undecided | Unknown


def known(flow: Flow, span: Span) -> Layer:
    match flow:
        case Layer():
            return flow
        case NoInput():
            raise Error(
                "there is no value here yet: a network's first step is its input",
                span,
                help="start with `input image(height, width, channels)` or `input vector(size)`",
            )
        case Undecided(names):
            raise Error(
                f"this step does not say which input it takes: {listed(names, 'or')}",
                span,
                help=f"start the chain with one of them, as in `{names[0]} -> …`",
            )
    raise AlreadyReportedError
