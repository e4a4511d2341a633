"""From the flat list of steps to a tree of parts, with riders seated and repeats folded."""

from collections.abc import Iterator
from dataclasses import replace

from dlfc.compiler.ir.program import Scope
from dlfc.viz.diagram.model.folding import folded
from dlfc.viz.diagram.model.parts import Part, PartMaker

MOST_RIDERS = 4
HALF_LEVEL = 0.5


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
        path = part.lead.scopes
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
        if index - start > MOST_RIDERS or not _rides(index, maker):
            yield maker.layer(range(start, index))
            start = index
    yield maker.layer(range(start, len(maker.steps)))


def _level(path: list[Scope]) -> float:
    """A pass lies half a level inside its loop, so any whole depth opens the two together."""
    return sum(scope.kind != "pass" for scope in path) - 1 + HALF_LEVEL * (path[-1].kind == "pass")


def _rides(index: int, maker: PartMaker) -> bool:
    """A rider hides the value before it, so nothing else may read that."""
    before, step = maker.steps[index - 1], maker.steps[index]
    return (
        step.rides
        and step.sources == (index - 1,)
        and maker.last_reader[index - 1] == index
        and step.scopes is before.scopes
    )


def _scope_part(children: list[Part], scope: Scope, level: float, maker: PartMaker) -> Part:
    children = folded(children, maker, level)
    if len(children) == 1:  # a box around one thing would add nothing but its name
        return replace(children[0], name=scope.name)
    return maker.joined(children, scope, level)
