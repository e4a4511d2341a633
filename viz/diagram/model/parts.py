"""Parts: runs of consecutive steps that can be drawn as one thing."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from dlfc.compiler.ir.program import Category, Scope
from dlfc.viz.diagram.model.steps import OUTPUT, DiagramStep

MOST_ATTACHED = 4
HALF_LEVEL = 0.5
LONGEST_PERIOD = 8  # parts in one copy
FEWEST_GROWING = 4  # copies that differ in their channels, as a dense block's do


@dataclass(frozen=True, eq=False)
class Part:
    """A layer with its riders, a scope with `children`, or several `copies` of either.

    Copies keep the `children` and the `riders` of the first, which is the one that is drawn.
    """

    name: str
    span: range  # positions in the list of steps
    entries: tuple[int, ...]  # the steps outside that it reads
    exits: tuple[int, ...]  # its steps that are read outside
    main: DiagramStep  # the layer itself, or the layer of a scope that does the most work
    result: DiagramStep
    size: int  # in layers or nodes
    params: int
    macs: int
    identity: int  # equal for parts that differ only in the values of their weights
    pattern: int  # equal for parts that differ in their numbers of channels too
    attached: tuple[DiagramStep, ...] = ()
    children: tuple["Part", ...] = ()
    copies: tuple["Part", ...] = ()
    scope: Scope | None = None
    level: float = 0  # a scope is open at any greater depth

    @property
    def count(self) -> int:
        return len(self.copies) or 1

    @property
    def first(self) -> "Part":
        return self.copies[0] if self.copies else self

    @property
    def shown_attached(self) -> list[DiagramStep]:
        return [step for step in self.attached if step.kind != "identity"]

    @property
    def shares(self) -> str | None:
        """The scope or the layer whose weights it uses again."""
        if self.children:
            return self.scope.reuses if self.scope and self.main.shares else None
        return self.main.shares


class PartMaker:
    """Makes the parts of one list of steps."""

    def __init__(self, steps: Sequence[DiagramStep]) -> None:
        self.steps = steps
        self.last_reader = {
            source: index for index, step in enumerate(steps) for source in step.sources
        }
        self._numbers: dict[Hashable, int] = {}

    def layer(self, span: range) -> Part:
        steps = self.steps[span.start : span.stop]
        main, result = steps[0], steps[-1]
        calls = tuple((step.call, step.shares) for step in steps)
        params = sum(step.params for step in steps)
        # The first convolution of a stage reads fewer channels, yet everyone counts it as one of
        # the stage's. Its card lists the counts separately.
        compared = None if main.category is Category.CONVOLUTION else params
        return Part(
            name=main.name,
            span=span,
            entries=tuple(dict.fromkeys(main.sources)),
            exits=(span[-1],) if span[-1] in self.last_reader else (),
            main=main,
            result=result,
            size=sum(step.kind != OUTPUT for step in steps),
            params=params,
            macs=main.macs,
            identity=self._number((calls, result.shape, compared)),
            pattern=self._number((calls, result.shape[1:])),
            attached=tuple(steps[1:]),
        )

    def joined(
        self, children: Sequence[Part], scope: Scope | None = None, level: float = 0
    ) -> Part:
        span = range(children[0].span.start, children[-1].span.stop)
        entries = (entry for child in children for entry in child.entries if entry < span.start)
        exits = [
            step
            for child in children
            for step in child.exits
            if self.last_reader[step] >= span.stop
        ]
        # Which step each child reads, counted from the start. All outside are alike, as −1.
        wiring = tuple(
            tuple(max(entry - span.start, -1) for entry in child.entries) for child in children
        )
        identities = tuple((child.identity, child.params) for child in children)
        return Part(
            name=scope.name if scope else "",
            span=span,
            entries=tuple(dict.fromkeys(entries)),
            exits=tuple(exits),
            main=max((child.main for child in children), key=lambda step: step.macs),
            result=self.steps[exits[-1]] if exits else children[-1].result,
            size=sum(child.size for child in children),
            params=sum(child.params for child in children),
            macs=sum(child.macs for child in children),
            identity=self._number((identities, wiring)),
            pattern=self._number((tuple(child.pattern for child in children), wiring)),
            children=tuple(children),
            scope=scope,
            level=level,
        )

    def repeated(self, copies: Sequence[Part]) -> Part:
        """A repeat of repeats is one longer repeat."""
        first = copies[0]
        copies = [each for copy in copies for each in copy.copies or (copy,)]
        return replace(
            self.joined(copies, first.scope, first.level),
            name=first.name,
            main=first.main,
            attached=first.attached,
            children=first.children,
            copies=tuple(copies),
        )

    def feeds_only(self, first: Part, second: Part) -> bool:
        """Whether one value goes from the first to the second, and is all that either passes."""
        return (
            len(first.exits) == 1
            and second.entries == first.exits
            and self.last_reader[first.exits[0]] < second.span.stop
        )

    def layer_names(self, part: Part) -> Iterator[str]:
        return (name for index in part.span for name in self.steps[index].layers)

    def _number(self, description: Hashable) -> int:
        """A small stand-in, so that comparing two deep scopes takes no longer than two layers."""
        return self._numbers.setdefault(description, len(self._numbers))


def part_tree(maker: PartMaker) -> list[Part]:
    """The parts that stand directly in the network."""
    scopes: list[Scope] = []  # those that are open, outermost first
    gathered: list[list[Part]] = [[]]  # the parts of the network, and of each open scope

    def close_until(path: tuple[Scope, ...]) -> None:
        while scopes and (len(scopes) > len(path) or scopes[-1] is not path[len(scopes) - 1]):
            level = _level(scopes)
            part = _scope_part(gathered.pop(), scopes.pop(), level, maker)
            gathered[-1].append(part)

    for part in layer_parts(maker):
        path = part.main.scopes
        close_until(path)
        for scope in path[len(scopes) :]:
            scopes.append(scope)
            gathered.append([])
        gathered[-1].append(part)
    close_until(())
    return folded(gathered[0], maker, level=-1)


def layer_parts(maker: PartMaker) -> Iterator[Part]:
    """Every layer, with the activations and the like that ride on it."""
    start = 0
    for index in range(1, len(maker.steps)):
        if index - start > MOST_ATTACHED or not _is_attached(index, maker):
            yield maker.layer(range(start, index))
            start = index
    yield maker.layer(range(start, len(maker.steps)))


def _level(path: list[Scope]) -> float:
    """A pass lies half a level inside its loop, so any whole depth opens the two together."""
    return sum(scope.kind != "pass" for scope in path) - 1 + HALF_LEVEL * (path[-1].kind == "pass")


def _is_attached(index: int, maker: PartMaker) -> bool:
    """A rider hides the value before it, so nothing else may read that."""
    before, step = maker.steps[index - 1], maker.steps[index]
    return (
        step.attachable
        and step.sources == (index - 1,)
        and maker.last_reader[index - 1] == index
        and step.scopes is before.scopes
    )


def _scope_part(children: list[Part], scope: Scope, level: float, maker: PartMaker) -> Part:
    children = folded(children, maker, level)
    if len(children) == 1:  # a box around one thing would add nothing but its name
        return replace(children[0], name=scope.name)
    return maker.joined(children, scope, level)


def folded(parts: Sequence[Part], maker: PartMaker, level: float) -> list[Part]:
    identical = _fold(parts, maker, level, attrgetter("identity"), fewest=2)
    return _fold(identical, maker, level, attrgetter("pattern"), FEWEST_GROWING)


def _fold(
    parts: Sequence[Part], maker: PartMaker, level: float, key: Callable[[Part], int], fewest: int
) -> list[Part]:
    keys = [key(part) for part in parts]

    def copy_at(start: int, period: int) -> Part:
        some = parts[start : start + period]
        return some[0] if period == 1 else maker.joined(some, level=level)

    def run_at(start: int, period: int) -> list[Part]:
        motif = keys[start : start + period]
        if keys[start : start + period * fewest] != motif * fewest:
            return []
        run = [copy_at(start, period)]
        if len(run[0].entries) != 1:
            return []
        while keys[(at := start + period * len(run)) : at + period] == motif:
            following = copy_at(at, period)
            if key(following) != key(run[0]) or not maker.feeds_only(run[-1], following):
                break
            run.append(following)
        return run

    result, start = [], 0
    while start < len(parts):
        for period in range(1, LONGEST_PERIOD + 1):
            if len(run := run_at(start, period)) >= fewest:
                result.append(maker.repeated(run))
                start += period * len(run)
                break
        else:
            result.append(parts[start])
            start += 1
    return result
