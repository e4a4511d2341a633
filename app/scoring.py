"""Scoring a model on a part of a data set, as `dlfc eval` does."""

from dataclasses import dataclass
from math import isfinite

from dlfc.compiler.analysis.causality import check_causal
from dlfc.compiler.autodiff import SCORES
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import PathLike
from dlfc.compiler.ir.program import Program
from dlfc.results import Scores, check_picture, title_of
from dlfc.runtime.backends.arrays import Runner
from dlfc.runtime.data.corpus import Corpus, training_digest
from dlfc.runtime.data.dataset import Dataset
from dlfc.runtime.data.notes import note
from dlfc.runtime.data.splits import limited, part_named
from dlfc.runtime.data.texts import decoder_of
from dlfc.runtime.training.language import TextMetrics, measure_pairs, measure_text
from dlfc.runtime.training.metrics import Metrics, measure
from dlfc.runtime.training.task import Task
from dlfc.runtime.weights.record import Record
from dlfc.text_results import TextScores
from dlfc.viz import plots

MOST_PLOTTED_POINTS = 5_000


@dataclass(frozen=True)
class Scoring:
    program: Program
    record: Record
    run: Runner  # it gives the scores that the loss reads
    task: Task
    data: Dataset

    def scores(self, split: str, limit: int | None) -> Scores:
        data = self.data
        if data.name and self.task.objective.reconstructs:
            note("the loss compares the output with the network's own input")
        unseen, part = self._is_unseen(split), split if data.name else "all"
        found = self._measured(split, limit)
        if data.name and not isfinite(found.loss):
            raise Error(f"the loss is {found.loss}: the network overflows on {data.name}")
        if isinstance(found, TextMetrics):
            return TextScores.of(found, self.program, data, part, unseen)
        return Scores(
            **vars(found),
            classes=data.classes or (None if data.name else self.record.classes),
            targets=data.targets or self.record.targets,
            split=part,
            unseen=unseen,
            title=title_of(self.program, data),
        )

    def _measured(self, split: str, limit: int | None) -> Metrics:
        run, task, data = self.run, self.task, self.data
        if isinstance(data, Corpus):
            check_causal(self.program, training=False)
            return measure_text(run, task, data, split, limit)
        train = data.train if data.name and split != "all" else None  # it gives the baseline
        samples = limited(part_named(data, split), limit)
        if data.tokenizers and decoder_of(self.program):
            check_causal(self.program, training=False)
            return measure_pairs(run, task, samples, train, data.tokenizers[-1].size)
        return measure(run, task, samples, train)

    def _is_unseen(self, split: str) -> bool | None:
        """Whether training saw none of these samples. None if we cannot tell, and it says so."""
        data = self.data
        if not data.held_out or self.record.untrained:
            return None
        if not self.record.trained_on:
            why = "the weights do not record that they were trained on this data alone"
        elif self.record.trained_on != training_digest(data):
            why = f"{data.name} is not the data that the weights were trained on"
        else:
            if split == "test":
                note("this is the part that `dlfc train` held out; --split all takes all")
            return split == "test"
        note(f"{why}, so dlfc cannot tell which of its samples they have seen")
        if split == "test":
            share = "the last tenth" if isinstance(data, Corpus) else "a fifth of the samples"
            note(f"this is {share}; if all are new, --split all takes all")
        return None

    def save_boundary(self, path: PathLike, split: str, limit: int | None) -> None:
        task, data = self.task, self.data
        check_picture(self.program, task, boundary=True)
        shown = limited(limited(part_named(data, split), limit), MOST_PLOTTED_POINTS)
        assert shown.targets is not None
        ((name, points),) = shown.arrays().items()
        plots.save_decision_boundary(
            path,
            lambda grid: task.probabilities(self.run({name: grid})[SCORES]),
            points,
            task.actual(shown.targets),
            classes=data.classes or self.record.classes,
            axes=data.features or self.record.columns,
            title=title_of(self.program, data) + (f" ({split})" if data.name else ""),
        )
