"""Nodes, and the graph as a flat list of single assignments."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Literal

from dlfc.compiler.ir.op import Op, ShapeError
from dlfc.compiler.ir.types import Shape, TensorType


@dataclass(frozen=True, slots=True)
class Origin:
    """The full names of the layers that a node stands for. It survives every rewrite."""

    layers: tuple[str, ...]
    phase: Literal["forward", "backward"] = "forward"

    @staticmethod
    def merged(nodes: Iterable["Node"]) -> "Origin":
        origins = [node.origin for node in nodes]
        names = chain.from_iterable(origin.layers for origin in origins)
        return Origin(tuple(dict.fromkeys(names)), origins[0].phase)

    def __str__(self) -> str:
        names = self.layers if len(self.layers) <= 6 else (self.layers[0], "…", self.layers[-1])
        return "∇" * (self.phase == "backward") + " + ".join(names)


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """One application of an op, and the value that it gives. Nodes compare by identity."""

    op: Op
    inputs: tuple["Node", ...] = field(repr=False)
    type: TensorType
    origin: Origin

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def batched(self) -> bool:
        """False for weights, and for anything worked out from weights and constants alone."""
        return self.type.batched

    @property
    def sums_batch(self) -> bool:
        """Whether it makes one value out of all the samples, as a weight's gradient does."""
        return not self.batched and any(source.batched for source in self.inputs)

    @property
    def touches_batch(self) -> bool:
        """Whether it has work to do for each sample."""
        return self.batched or self.sums_batch

    @property
    def macs(self) -> int:
        types = [source.type for source in self.inputs]
        return self.op.macs(types, self.type) if self.touches_batch else 0


@dataclass(frozen=True, eq=False)
class Graph:
    """`nodes` is in an order in which they can run: each comes after its inputs."""

    nodes: tuple[Node, ...]
    inputs: Mapping[str, Node]
    outputs: Mapping[str, Node]

    @cached_property
    def users(self) -> Mapping[Node, list[Node]]:
        """Who reads each node. One that reads it twice is listed twice."""
        users: dict[Node, list[Node]] = {node: [] for node in self.nodes}
        for node in self.nodes:
            for source in node.inputs:
                users[source].append(node)
        return users

    @cached_property
    def results(self) -> frozenset[Node]:
        return frozenset(self.outputs.values())

    def only_user(self, node: Node) -> Node | None:
        """The one reader of a value that nothing else can see, which a pass may then change."""
        users = self.users[node]
        return users[0] if len(users) == 1 and node not in self.results else None

    def needed_for(self, wanted: Iterable[Node]) -> list[Node]:
        """The wanted nodes and all that they depend on, in running order."""
        needed = set(wanted)
        for node in reversed(self.nodes):
            if node in needed:
                needed.update(node.inputs)
        return [node for node in self.nodes if node in needed]

    def depending_on(self, sources: Iterable[Node]) -> set[Node]:
        """These nodes, and all whose values would change with theirs."""
        found = set(sources)
        for node in self.nodes:
            if not found.isdisjoint(node.inputs):
                found.add(node)
        return found

    def with_outputs(self, outputs: Mapping[str, Node]) -> "Graph":
        return Graph(self.nodes, self.inputs, outputs)


class Builder:
    """Appends nodes, working out the type of each. New nodes take the current `origin`."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.origin = Origin(())

    def emit(self, op: Op, *inputs: Node) -> Node:
        node = Node(op, inputs, op.infer([source.type for source in inputs]), self.origin)
        self.nodes.append(node)
        return node


class InvalidGraphError(Exception):
    """A fault in dlfc itself. The message names the stage that made the graph."""


def verify(graph: Graph, stage: str) -> None:
    defined: set[Node] = set()
    for node in graph.nodes:
        if fault := _fault(node, defined):
            raise InvalidGraphError(f"after {stage}: {node.op.name} of {node.origin} {fault}")
        defined.add(node)
    for name, node in (*graph.inputs.items(), *graph.outputs.items()):
        if node not in defined:
            raise InvalidGraphError(f"after {stage}: {name} is not in the graph")


def _fault(node: Node, defined: set[Node]) -> str | None:
    if node in defined:
        return "is defined twice"
    if not defined.issuperset(node.inputs):
        return "comes before one of its inputs"
    if not node.origin.layers:
        return "has lost its origin"
    try:
        expected = node.op.infer([source.type for source in node.inputs])
    except ShapeError as error:
        return f"has the wrong inputs: {error}"
    if node.type != expected:
        return f"has type {node.type}, but its shape rule gives {expected}"
    return None
