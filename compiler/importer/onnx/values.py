"""What translation knows of each tensor in the file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dlfc.compiler.importer.onnx.steps import Step, layer_step
from dlfc.compiler.ir import Shape


@dataclass(frozen=True)
class Known:
    """A weight, or shape arithmetic. That is worked out for two batch sizes, so that whatever
    depends on the batch size shows itself by differing."""

    array: np.ndarray
    at_other_batch: np.ndarray | None = None  # None if it is the same
    stored_as: str = ""  # the name in the file of the tensor that it came from


@dataclass(frozen=True)
class Flowing:
    """A step's result, seen with its axes in another order or with axes of size 1 added or dropped.

    Such changes are only noted, and written when some layer needs them. A channels-last model
    transposes before and after every convolution, and so nearly all of those cancel unwritten.

    `axes` has the step's axis for each of the file's after the batch, and None for an added one.
    So a step of C×H×W that the file sees as H×W×C has (1, 2, 0).
    """

    step: Step
    axes: tuple[int | None, ...]

    @staticmethod
    def of(step: Step) -> "Flowing":
        return Flowing(step, tuple(range(len(step.shape))))

    @property
    def shape(self) -> Shape:
        """As the file sees it."""
        return tuple(1 if axis is None else self.step.shape[axis] for axis in self.axes)

    def then(self, kind: str, *others: Step, **arguments: Any) -> "Flowing":
        """After a layer that leaves the axes where they are."""
        return Flowing(layer_step(kind, [self.step, *others], **arguments), self.axes)

    def transposed(self, order: Sequence[int | None]) -> "Flowing":
        """An entry of None adds an axis, and an axis of size 1 may be left out."""
        return Flowing(self.step, tuple(None if i is None else self.axes[i] for i in order))

    def settled(self) -> Step:
        """A step whose result is this tensor just as the file has it."""
        step, shape = self.step, self.shape or (1,)
        dropped = [axis for axis in range(len(step.shape)) if axis not in self.axes]
        filled = [dropped.pop(0) if axis is None and dropped else axis for axis in self.axes]
        order = [axis for axis in (*filled, *dropped) if axis is not None]
        # Axes of size 1 move for free, by a reshape. But a `permute` says it better, where it can.
        long_axes = [axis for axis in order if step.shape[axis] > 1]
        same_rank = len(shape) == len(step.shape)
        if long_axes != sorted(long_axes) or (same_rank and shape != step.shape):
            step = layer_step("permute", [step], axes=tuple(order))
        return reshaped(step, shape)

    def arranged(self, order: Sequence[int]) -> "Flowing":
        """The same tensor, on a step that has just its axes, in this order."""
        return Flowing(self.transposed(order).settled(), tuple(np.argsort(order).tolist()))

    def leading(self, axis: int, *, whole: bool = False) -> "Flowing":
        """The same tensor, on a step that has this axis first: our layers' place for channels.
        With `whole`, that step has just the tensor's axes."""
        complete = None not in self.axes and len(self.axes) == len(self.step.shape)
        if self.axes[axis] == 0 and (complete or not whole):
            return self
        return self.arranged([axis, *(i for i in range(len(self.axes)) if i != axis)])

    def like(self, model: "Flowing") -> Step:
        """This tensor, laid out on its step as the model is on its own."""
        places = range(len(model.step.shape))
        order = [model.axes.index(axis) if axis in model.axes else None for axis in places]
        return self.transposed(order).settled()


def reshaped(step: Step, shape: Shape) -> Step:
    if shape == step.shape:
        return step
    if len(shape) == 1:
        return layer_step("flatten", [step])
    return layer_step("reshape", [step], sizes=shape)
