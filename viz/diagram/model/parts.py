"""Parts: runs of consecutive steps that can be drawn as one thing."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from dlfc.compiler.ir.program import Category, Scope
from dlfc.viz.diagram.model.steps import OUTPUT, Step


@dataclass(frozen=True, eq=False)
class Part:
    """A layer with its riders, a scope with `children`, or several `copies` of either.

    Copies keep the `children` and the `riders` of the first, which is the one that is drawn.
    """

    name: str
    span: range  # positions in the list of steps
    entries: tuple[int, ...]  # the steps outside that it reads
    exits: tuple[int, ...]  # its steps that are read outside
    lead: Step  # the layer itself, or the layer of a scope that does the most work
    result: Step
    size: int  # in layers or nodes
    params: int
    macs: int
    identity: int  # equal for parts that differ only in the values of their weights
    pattern: int  # equal for parts that differ in their numbers of channels too
    riders: tuple[Step, ...] = ()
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
    def shown_riders(self) -> list[Step]:
        return [rider for rider in self.riders if rider.kind != "identity"]

    @property
    def shares(self) -> str | None:
        """The scope or the layer whose weights it uses again."""
        if self.children:
            return self.scope.reuses if self.scope and self.lead.shares else None
        return self.lead.shares


class PartMaker:
    """Makes the parts of one list of steps."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps
        self.last_reader = {
            source: index for index, step in enumerate(steps) for source in step.sources
        }
        self._numbers: dict[Hashable, int] = {}

    def layer(self, span: range) -> Part:
        steps = self.steps[span.start : span.stop]
        lead, result = steps[0], steps[-1]
        calls = tuple((step.call, step.shares) for step in steps)
        params = sum(step.params for step in steps)
        # The first convolution of a stage reads fewer channels, yet everyone counts it as one of
        # the stage's. Its card lists the counts separately.
        compared = None if lead.category is Category.CONVOLUTION else params
        return Part(
            name=lead.name,
            span=span,
            entries=tuple(dict.fromkeys(lead.sources)),
            exits=(span[-1],) if span[-1] in self.last_reader else (),
            lead=lead,
            result=result,
            size=sum(step.kind != OUTPUT for step in steps),
            params=params,
            macs=lead.macs,
            identity=self._number((calls, result.shape, compared)),
            pattern=self._number((calls, result.shape[1:])),
            riders=tuple(steps[1:]),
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
            lead=max((child.lead for child in children), key=lambda step: step.macs),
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
            lead=first.lead,
            riders=first.riders,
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
