"""Symbol tables. A frame holds the names of one scope, and links to the scope around it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Generic, Self, TypeVar

Variable = TypeVar("Variable")
Label = TypeVar("Label")


@dataclass(eq=False)
class Frame(Generic[Variable, Label]):
    """The parent of a block's frame is the top level, so a block cannot see its caller's names."""

    parent: Self | None = None
    variables: dict[str, Variable] = field(default_factory=dict)
    labels: dict[str, Label] = field(default_factory=dict)

    def outwards(self) -> Iterator[Self]:
        frame: Self | None = self
        while frame:
            yield frame
            frame = frame.parent

    def variable(self, name: str) -> Variable | None:
        frame: Frame[Variable, Label] | None = self
        while frame:  # quicker than `outwards`, and the evaluator calls this very often
            if name in frame.variables:
                return frame.variables[name]
            frame = frame.parent
        return None

    def visible_names(self) -> list[str]:
        frames = reversed(list(self.outwards()))
        return [name for frame in frames for name in (*frame.variables, *frame.labels)]


def path_starts(path: str, labels: Mapping[str, Label]) -> Iterator[tuple[Label, str]]:
    """The labels that a path could start with, longest first, each with the rest of the path.

    Labels may hold dots themselves: `downsample.0` is one label, and `layer1.0` is two.
    """
    end = len(path)
    while end > 0:
        if path[:end] in labels:
            yield labels[path[:end]], path[end + 1 :]
        end = path.rfind(".", 0, end)
