"""A tensor of the file as a view of a sequence or a vector, wherever its axes have gone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from math import prod

import numpy as np

from dlfc.compiler.importer.onnx.sequences.features import selected
from dlfc.compiler.importer.steps import (
    ImportedStep,
    TensorView,
    UnsupportedError,
    expect,
    layer_step,
    reshaped,
)
from dlfc.compiler.ir import Shape

TRIALS = (0, 1)  # the first is at the full length, unless that is very long
Sizes = tuple[int, int]  # one for each trial


class NotOnStepsError(UnsupportedError):
    """The node does not treat its operand as a sequence. It may still work on a plain tensor."""


def on_steps(condition: object, reason: str = "it mixes the steps with other axes") -> None:
    if not condition:
        raise NotOnStepsError(reason)


class Holds(Enum):
    BATCH = auto()
    STEPS = auto()
    FEATURES = auto()


BATCH, STEPS, FEATURES = Holds


@dataclass(frozen=True)
class Part:
    """A factor of an axis. An axis of batch·heads has two: the batch, and some of the features."""

    holds: Holds
    sizes: Sizes
    tokens: str = ""  # the input whose samples' lengths these steps follow, if any


def features(count: int) -> Part:
    return Part(FEATURES, (count, count))


Axis = tuple[Part, ...]


def _tidy(parts: Iterable[Part]) -> Axis:
    """A part of size 1 could be anywhere, and neighbouring features are one part."""
    kept: list[Part] = []
    for part in parts:
        if kept and kept[-1].holds is part.holds is FEATURES:
            kept[-1] = features(kept[-1].sizes[0] * part.sizes[0])
        elif part.sizes[0] > 1:
            kept.append(part)
    return tuple(kept)


def signature(axis: Axis) -> list[tuple[Holds, int]]:
    """Two axes with the same signature pair their entries as our layers do."""
    return [(part.holds, part.sizes[0]) for part in axis]


@dataclass(frozen=True, eq=False)
class View:
    """`cells` says which of the step's features lies where. It has an axis for each of the file's,
    which counts only the features in it. So N×H×T×d has the cells 1×H×1×d."""

    step: ImportedStep
    axes: tuple[Axis, ...]
    cells: np.ndarray

    @staticmethod
    def of(
        step: ImportedStep, axes: Iterable[Iterable[Part]], cells: np.ndarray | None = None
    ) -> "View":
        """By default, the features lie in their own order."""
        tidy = tuple(map(_tidy, axes))
        shape = [prod(part.sizes[0] for part in axis if part.holds is FEATURES) for axis in tidy]
        return View(step, tidy, (np.arange(prod(shape)) if cells is None else cells).reshape(shape))

    def shape(self, trial: int = 0) -> Shape:
        return tuple(prod(part.sizes[trial] for part in axis) for axis in self.axes)

    @property
    def parts(self) -> list[Part]:
        return [part for axis in self.axes for part in axis]

    @property
    def steps(self) -> Part:
        return next((part for part in self.parts if part.holds is STEPS), Part(STEPS, (1, 1)))

    def holds_only(self, axis: int, what: Holds) -> bool:
        return all(part.holds is what for part in self.axes[axis])

    def is_laid_out(self, *order: Holds) -> bool:
        return len(order) == len(self.axes) and all(map(self.holds_only, range(len(order)), order))

    def has_all_features_in(self, axis: int) -> bool:
        return self.holds_only(axis, FEATURES) and self.cells.shape[axis] == self.cells.size

    # Changes of the record alone

    def with_axis(
        self, axis: int, parts: Iterable[Part], cells: np.ndarray | None = None
    ) -> "View":
        axes = [parts if i == axis % len(self.axes) else old for i, old in enumerate(self.axes)]
        return View.of(self.step, axes, self.cells if cells is None else cells)

    def with_steps(self, steps: Part) -> "View":
        axes = ([steps if part.holds is STEPS else part for part in axis] for axis in self.axes)
        return View.of(self.step, axes, self.cells)

    def without(self, axes: Sequence[int]) -> "View":
        kept = (axis for i, axis in enumerate(self.axes) if i not in axes)
        return View.of(self.step, kept, self.cells)

    def transposed(self, order: Sequence[int]) -> "View":
        return View(self.step, tuple(self.axes[i] for i in order), self.cells.transpose(order))

    def reshaped(self, shape: Shape) -> "View":
        """The parts keep their order, and are grouped anew. Only features can be cut in two."""
        waiting, axes = list(_tidy(self.parts)), []
        for size in shape:
            axis = []
            while size > 1:
                part = waiting.pop(0)
                if part.holds is FEATURES and part.sizes[0] > size and part.sizes[0] % size == 0:
                    waiting.insert(0, features(part.sizes[0] // size))
                    part = features(size)
                on_steps(size % part.sizes[0] == 0, "it cuts the batch or the steps into pieces")
                axis.append(part)
                size //= part.sizes[0]
            axes.append(axis)
        return View.of(self.step, axes, self.cells)

    def picked(self, axis: int, indices: Iterable[int]) -> "View":
        """These entries of an axis of features. They may repeat."""
        on_steps(self.holds_only(axis, FEATURES))
        cells = self.cells.take(list(indices), axis)
        return self.with_axis(axis, [features(cells.shape[axis])], cells)

    def spread_like(self, other: "View") -> "View":
        """Broadcast: an axis of size 1 repeats to match an axis of features."""
        view = replace(self, axes=((),) * (len(other.axes) - len(self.axes)) + self.axes)
        view = View.of(view.step, view.axes, view.cells)
        for axis in range(-len(other.axes), 0):
            if not view.axes[axis] and other.holds_only(axis, FEATURES):
                view = view.picked(axis, [0] * other.cells.shape[axis])
        return view

    # Changes that take layers

    def in_order(self) -> ImportedStep:
        """A step that has just the view's features, in the view's order."""
        return selected(self.step, self.cells.ravel())

    def compact(self) -> "View":
        """The same tensor, on a step that has no feature besides those of the view."""
        used, places = np.unique(self.cells, return_inverse=True)
        return View.of(selected(self.step, used), self.axes, places)

    def then(self, kind: str, **arguments: object) -> "View":
        """The view after a layer that leaves each feature where it is."""
        view = self.compact()
        return replace(view, step=layer_step(kind, [view.step], None, **arguments))

    def on_sequence(self) -> "View":
        """A vector becomes a sequence of one step."""
        if self.step.is_sequence:
            return self
        column = reshaped(self.step, (*self.step.shape, 1))
        return replace(self, step=layer_step("as_sequence", [column]))

    def check_whole_length(self) -> None:
        is_whole = not self.step.is_sequence or self.steps.sizes[0] == self.step.shape[0]
        expect(is_whole, "it needs the whole length, which is very long; give a shorter one by -D")

    def at_whole_length(self) -> "View":
        """With layers that make the network refuse shorter samples, for which it would be wrong."""
        if not self.steps.tokens:
            return self
        self.check_whole_length()
        step = layer_step("as_sequence", [_channels_first(self.step)])
        return replace(self.with_steps(replace(self.steps, tokens="")), step=step)

    def plain(self) -> TensorView:
        """The tensor as the rules for plain tensors take it."""
        in_front = self.axes and self.holds_only(0, BATCH)
        elsewhere = any(part.holds is BATCH for axis in self.axes[1:] for part in axis)
        expect(in_front and not elsewhere, "the batch is not its first axis")
        expect(self.step.kind != "tokens", "tokens can only choose the rows of a table")
        self.check_whole_length()
        step, shape = self.in_order(), self.shape()[1:]
        if self.steps in self.parts:
            earlier = self.parts[: self.parts.index(self.steps)]
            before = prod(part.sizes[0] for part in earlier if part.holds is FEATURES)
            if before == step.shape[1] and (before > 1 or step.shape[::-1] == shape):
                step = _channels_first(step)
            elif before > 1:
                cut = reshaped(step, (step.shape[0], before, step.shape[1] // before))
                step = layer_step("permute", [cut], axes=(1, 0, 2))
        elif step.arguments.get("keep") and len(shape) < 2:  # a global pool
            step = layer_step(step.kind, step.sources)
        return TensorView(reshaped(step, shape or (1,)), tuple(range(len(shape))))


def _channels_first(sequence: ImportedStep) -> ImportedStep:
    if sequence.kind == "as_sequence" and len(sequence.sources[0].shape) == 2:
        return sequence.sources[0]
    return layer_step("permute", [sequence], axes=(1, 0))


def view_of(x: TensorView, batch: Part) -> View:
    """A plain tensor as a vector, or as a sequence whose steps are its first axis."""
    on_steps(len(x.axes) <= 2, "it has more axes than a sequence")
    if len(x.axes) < 2:
        return View.of(x.materialized(), [[batch], *([features(size)] for size in x.shape)])
    (steps, width), step = x.shape, x.transposed([1, 0]).materialized()
    if step.kind == "reshape" and len(image := step.sources[0].shape) == 3 and image[0] == width:
        step = step.sources[0]  # `as_sequence` takes an image too
    axes = [[batch], [Part(STEPS, (steps, steps))], [features(width)]]
    return View.of(layer_step("as_sequence", [step]), axes)


def paired(views: Sequence[View]) -> list[View]:
    """Sequences whose steps are to be paired must follow one input, or have fixed lengths."""
    if not any(view.step.is_sequence for view in views):
        return list(views)
    inputs = {view.steps.tokens for view in views if view.steps.sizes[0] > 1}
    return [(view.at_whole_length() if len(inputs) > 1 else view).on_sequence() for view in views]
