"""Views of a network: the parts that are visible at one depth, and which of them feeds which.

A scope is *closed* if it is drawn as one box, and *open* if the parts inside it are drawn. A
*frame* is a panel around the parts of an open scope.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from dlfc.compiler.base.limits import Limit
from dlfc.compiler.ir.program import Category
from dlfc.viz.diagram.model.parts import Part, PartMaker
from dlfc.viz.diagram.model.steps import OUTPUT, DiagramStep

OUTSIDE = -1  # as a source: the value that enters a frame
MOST_IN_A_FRAME = 10  # a frame is never wrapped, so it must fit one column

_SHALLOWER = "choose a smaller --depth, or leave it out"
PARTS = Limit("the boxes of one diagram", 1_000, "1,000", help=_SHALLOWER)
ARROWS = Limit("the arrows of one diagram", 5_000, "5,000", help=_SHALLOWER)
MOST_ON_A_PAGE = 72  # more parts than this cannot be read, however they are arranged
MOST_RESULTS = 16  # a scope with more may close, and its card then says how many leave it
ALL_CLOSED = -1  # as a depth


@dataclass(frozen=True)
class Item:
    part: Part
    sources: tuple[int, ...]  # positions among the items beside it, in operand order
    inside: tuple["Item", ...] = ()  # not empty for a frame

    @property
    def last_inside(self) -> int:
        """The position of the item that gives a frame's result."""
        (result,) = self.part.first.exits
        return next(index for index, item in enumerate(self.inside) if result in item.part.span)


View = tuple[Item, ...]


def check_size(parts: Sequence[Part]) -> None:
    PARTS.check(len(parts))
    ARROWS.check(sum(len(part.entries) for part in parts))


def visible(parts: Sequence[Part], depth: float, open_repeats: bool) -> Iterator[Part]:
    """The layers and the closed scopes. An open repeat shows its first copy."""

    def inside(part: Part) -> Sequence[Part]:
        if not is_open(part, depth) or (part.copies and not open_repeats):
            return ()
        return part.copies if _is_unrolled(part) else part.children

    return _leaves(parts, inside)


def _leaves(parts: Sequence[Part], inside: Callable[[Part], Sequence[Part]]) -> Iterator[Part]:
    """Replace each part by those inside it, until none has any."""
    pending = list(reversed(parts))
    while pending:
        if inner := inside(part := pending.pop()):
            pending.extend(reversed(inner))
        else:
            yield part


def flat_view(parts: Sequence[Part], depth: float) -> View:
    """A view without frames. Repeated scopes stay closed, since only a frame can show their ×N."""
    return _connected([(part, ()) for part in visible(parts, depth, open_repeats=False)])


def unrolled_view(parts: Sequence[Part], depth: float) -> View:
    """A view without frames, in which every copy of an open repeat is shown."""
    shown = list(_leaves(parts, lambda x: (x.copies or x.children) if is_open(x, depth) else ()))
    check_size(shown)
    return _connected([(part, ()) for part in shown])


def framed_view(parts: Sequence[Part], depth: float) -> View:
    return _connected(_framed(parts, depth, frozenset()))


def close_up_view(
    part: Part, depth: float, steps: Sequence[DiagramStep], also: Sequence[Part] = ()
) -> View:
    """The inside of a scope. Its first input enters the frame, and each other one is named."""
    others = [(named_input(steps, entry), ()) for entry in sorted(part.entries[1:])]
    inside = _framed(part.children, depth, frozenset())
    return _connected([*others, *inside, *((each, ()) for each in also)])


def named_output(steps: Sequence[DiagramStep], source: int, reader: int) -> Part:
    """A part that says where a value goes that leaves a close-up by the side."""
    title = f"to {steps[reader].name}"
    stand_in = DiagramStep(title, OUTPUT, Category.INPUT, steps[source].shape, (), title=title)
    part = PartMaker([stand_in]).layer(range(1))
    return replace(part, span=range(reader, reader + 1), entries=(source,))


def named_input(steps: Sequence[DiagramStep], index: int) -> Part:
    """A part that stands for a step outside, under the name of the outermost scope that it ends."""
    step = steps[index]
    ended = (x.name for x in step.scopes if x.result and x.result.name in step.layers)
    name = next(ended, step.name)
    stand_in = DiagramStep(name, "input", Category.INPUT, step.shape, (), title=name)
    return replace(PartMaker([stand_in]).layer(range(1)), span=range(index, index + 1))


def _is_unrolled(part: Part) -> bool:
    """A frame has one way in and one out, so an open repeat with more shows all its copies."""
    return bool(part.copies) and (
        len(part.entries) > 1 or len(part.first.exits) > 1 or len(part.exits) > 1
    )


def inputs_last(view: View) -> View:
    """A flat view with each input moved to just before its first reader."""
    order: dict[int, None] = {}
    for index, item in enumerate(view):
        if item.sources:
            order |= dict.fromkeys([*item.sources, index])
    position = {index: place for place, index in enumerate(order)}
    items = (view[index] for index in order)
    return tuple(
        Item(item.part, tuple(position[source] for source in item.sources)) for item in items
    )


def walk(view: View) -> Iterator[Item]:
    """Every item, the frames and all inside them."""
    for item in view:
        yield item
        yield from walk(item.inside)


def block_name(part: Part) -> str:
    return part.scope.block_name if part.scope else ""


def has_one_way_through(part: Part) -> bool:
    return len(part.entries) == len(part.exits) == 1


def is_open(part: Part, depth: float) -> bool:
    """A scope with several results is always open, or their wires could not be told apart."""
    has_results = bool(part.scope) and not part.copies and 1 < len(part.exits) <= MOST_RESULTS
    return bool(part.children) and (part.level < depth or has_results)


def _framed(
    parts: Sequence[Part], depth: float, callers: frozenset[str]
) -> list[tuple[Part, View]]:
    """Give a frame to each open scope that is repeated, or small and named. Others get none."""
    found: list[tuple[Part, View]] = []
    for part in parts:
        if not is_open(part, depth):
            found.append((part, ()))
            continue
        if _is_unrolled(part):
            found.extend(_framed(part.copies, depth, callers))
            continue
        name = block_name(part)
        inner = _framed(part.children, depth, callers | {name})
        is_recursive = bool(name) and name in callers
        is_small = len(inner) <= MOST_IN_A_FRAME and not any(inside for _, inside in inner)
        is_worth_a_title = not is_recursive and not part.is_nameless
        if part.copies or (is_small and has_one_way_through(part) and is_worth_a_title):
            found.append((part, _connected(inner)))
        else:
            found.extend(inner)
    return found


def _connected(parts: Sequence[tuple[Part, View]]) -> View:
    starts = [part.span.start for part, _ in parts]

    def source(entry: int) -> int:
        index = bisect_right(starts, entry) - 1
        return index if entry in parts[index][0].span else OUTSIDE

    def sources(part: Part) -> tuple[int, ...]:
        return tuple(dict.fromkeys(map(source, part.entries)))

    return tuple(Item(part, sources(part), inside) for part, inside in parts)
