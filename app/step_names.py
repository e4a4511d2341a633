"""Naming the steps of one sample: by their tokens, by their patches, or else by their numbers."""

from collections.abc import Mapping

import numpy as np

from dlfc.compiler.analysis.steps import Steps, step_meanings
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.ir.program import Layer, Program
from dlfc.compiler.ops import PADDING
from dlfc.runtime.data.tokenizing.tokenizer import Tokenizer
from dlfc.runtime.weights.record import Record
from dlfc.viz.reports.steps import CLASS_TOKEN, NamedSteps
from dlfc.viz.reports.text import visible


def first_sample(program: Program, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A batch of one, without the padding that a longer sample gave it."""
    first = {key: array[:1] for key, array in inputs.items()}
    if not all(map(len, first.values())):
        raise Error("there is no sample to follow")
    for key in program.variable_inputs:
        first[key] = first[key][:, first[key][0] != PADDING]
    return first


def token_name(tokenizer: Tokenizer | None, token: int) -> str:
    return visible(tokenizer.spelling(token)) if tokenizer else str(token)


class StepNames:
    """`names[layer]` names the steps of that layer's result, once for all that have them."""

    def __init__(self, program: Program, record: Record, inputs: Mapping[str, np.ndarray]) -> None:
        self._program, self._inputs = program, inputs
        self._meanings = step_meanings(program)
        self._named: dict[tuple[Steps, int], NamedSteps] = {}
        self.tokenizers = dict(zip(program.token_inputs, record.tokenizers, strict=False))

    def __getitem__(self, layer: Layer) -> NamedSteps:
        steps, length = self._meanings[layer], layer.shape[0]
        for name in self._program.variable_inputs:
            if layer.tokens is self._program.graph.inputs[name]:
                length = self._inputs[name].shape[1]
        if (steps, length) not in self._named:
            self._named[steps, length] = self._new(steps, length)
        return self._named[steps, length]

    def _new(self, steps: Steps, length: int) -> NamedSteps:
        leading = [CLASS_TOKEN] * steps.leading
        if steps.grid:
            places = [f"patch {row}, {column}" for row, column in np.ndindex(steps.grid)]
            image = self._image(steps.input) if steps.input else None
            return NamedSteps([*leading, *places], "patch", grid=steps.grid, image=image)
        if steps.input and steps.input in self._program.token_inputs:
            ids, tokenizer = self._inputs[steps.input][0].tolist(), self.tokenizers.get(steps.input)
            names = [token_name(tokenizer, token) for token in ids]
            return NamedSteps([*leading, *names], "token", () if leading else ids)
        return NamedSteps([*leading, *map(str, range(length - steps.leading))])

    def _image(self, name: str) -> np.ndarray:
        """A `tensor` has been scaled already, so it is stretched from black to white."""
        planes = np.nan_to_num(self._inputs[name][0].astype(np.float32))
        planes = planes if len(planes) == 3 else np.repeat(planes[:1], 3, axis=0)
        if self._program.inputs[name].kind != "image":
            planes = 255 * (planes - planes.min()) / (np.ptp(planes) or 1)
        return np.asarray(np.moveaxis(planes, 0, 2).clip(0, 255).round(), np.uint8)
