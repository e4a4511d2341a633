"""The training loop for a text, whose batches are windows at random offsets.

One pass over a large text may take days. So here an *epoch* is only the stretch between two
validations and checkpoints: the steps of one pass, unless those are too many.
"""

from collections.abc import Iterator
from math import ceil

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.ir.program import Program
from dlfc.compiler.schedule.plan import Target
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.data.passages import Passage
from dlfc.runtime.training.evaluation import Evaluation
from dlfc.runtime.training.language import evaluate_text
from dlfc.runtime.training.length import Length, length_of, steps_in_text_epoch
from dlfc.runtime.training.loop import SHUFFLE_STREAM, State, TrainingLoop
from dlfc.runtime.training.settings import Settings
from dlfc.runtime.training.task import Task


class TextLoop(TrainingLoop):
    """Its `train` and `validation` are only samples of the windows, for diagnosis."""

    def __init__(
        self,
        program: Program,
        start: State,
        task: Task,
        settings: Settings,
        text: Passage,
        aside: Passage | None,
        target: Target | None,
    ) -> None:
        if settings.class_weights:
            raise Error(
                "a language model must learn how common each token is, and class weights hide that",
                help="leave out --class-weights",
            )
        self.text, self.aside = text, aside
        samples = text.sample(), aside.sample() if aside else None
        super().__init__(program, start, task, settings, *samples, target)

    def _plan(self, program: Program) -> tuple[list[slice], Length]:
        settings = self.settings
        size = len(self.text) if settings.batch_size == "full" else settings.batch_size
        steps = steps_in_text_epoch(ceil(len(self.text) / size), program.macs * size)
        # Scoring a window costs a third of training on it, so this adds at most a sixth.
        self.aside = self.aside.thinned(ceil(steps * size / 2)) if self.aside else None
        tokens = self.aside.answers if self.aside else 0
        batches = [slice(step * size, (step + 1) * size) for step in range(steps)]
        return batches, length_of(settings, steps, program.macs * size * steps, tokens)

    def _batches_of(self, epoch: int, chosen: list[slice]) -> Iterator[Split]:
        for rows in chosen:
            random = np.random.default_rng([self.settings.seed, SHUFFLE_STREAM, epoch, rows.start])
            yield self.text.drawn(rows.stop - rows.start, random)

    def _validate(self) -> Evaluation | None:
        return evaluate_text(self._infer, self.task, self.aside) if self.aside else None

    @property
    def passes(self) -> float:
        """How many times an epoch goes over the text."""
        return int(self.batches[-1].stop) / len(self.text)
