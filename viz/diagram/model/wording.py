"""What the styles write about a part, so that they all say the same."""

from itertools import groupby

from dlfc.compiler.notation import counted, printable, shorten, times
from dlfc.viz.diagram.model.parts import Part
from dlfc.viz.diagram.model.steps import Step

LONGEST_NAME = 24
LONGEST_TITLE = 36
NOT_IN_XML = {0xFFFE: "\ufffd", 0xFFFF: "\ufffd"}


def plain(text: str, width: int = LONGEST_TITLE) -> str:
    """Users' text, fit for one line of a picture."""
    return printable(shorten(text, width)).translate(NOT_IN_XML)


def local_name(name: str, frame: str = "", width: int = LONGEST_NAME) -> str:
    """A name as seen from inside a frame. A long one keeps its end, which tells it apart."""
    name = name.removeprefix(f"{frame}.") if frame else name
    if len(name) > width:
        end = name[-width:]
        name = "…" + (end.partition(".")[2] or end[1:])
    return plain(name, width)


def frame_name(part: Part) -> str:
    """The name that the parts inside begin with."""
    return part.scope.name if part.scope else ""


def title(part: Part) -> str:
    """`conv 3×3, 64` or `Basic(64)`, without the ×N."""
    if not part.children:
        return plain(part.lead.title)
    if part.scope is None:
        layers = len(part.span) // part.count
        return counted(layers, "layer") if part.copies else f"⋯ {counted(layers, 'more layer')}"
    is_block = part.scope.kind == "block"
    return plain(part.scope.call) if is_block else local_name(part.name)


def subtitle(part: Part, frame: str = "") -> str:
    """The part's name, unless its title says that already."""
    if title(part) in (plain(part.name), local_name(part.name)):
        return ""
    return local_name(part.name, frame)


def heading(part: Part) -> str:
    """`Basic(64) ×2`"""
    return title(part) + (f" ×{part.count:,}" if part.copies else "")


def shape(part: Part) -> str:
    return plain(times(part.result.shape))


def params(count: int) -> str:
    return counted(count, "param")


def each_copy(part: Part) -> str:
    """How a repeat's total comes about: `3 × 590,080`, `1,792 + 36,928`, `416 + … + 992`."""
    runs = [(count, len(list(run))) for count, run in groupby(c.params for c in part.copies)]
    terms = [f"{length:,} × {count:,}" if length > 1 else f"{count:,}" for count, length in runs]
    return " + ".join(terms if len(terms) <= 2 else [terms[0], "…", terms[-1]])


def rider(step: Step, with_count: bool = True) -> str:
    """`relu`, or `batchnorm 128`."""
    return plain(step.title) + (f" +{step.params:,}" if step.params and with_count else "")


def sharing(part: Part) -> str:
    return f"shares {local_name(part.shares)}" if part.shares else ""
