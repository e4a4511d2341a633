"""The pictures of a classifier that `dlfc train` and `dlfc eval` can draw."""

from dataclasses import dataclass
from pathlib import Path

from dlfc.cli import options, terminal
from dlfc.cli.options import Command
from dlfc.compiler.autodiff import SCORES
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import listed
from dlfc.compiler.ir.program import Program
from dlfc.runtime.backends.arrays import Runner
from dlfc.runtime.data.dataset import Dataset, Split
from dlfc.runtime.training.evaluation import MOST_CONFUSED_CLASSES, Evaluation
from dlfc.runtime.training.splits import limited
from dlfc.runtime.training.task import Task
from dlfc.viz import plots

MOST_PLOTTED_POINTS = 5_000


def picture_options(command: Command) -> Command:
    """Gives a command `confusion` and `boundary`."""
    command = options.picture_option("--boundary", "the decision boundary of two inputs")(command)
    return options.picture_option("--confusion", "the confusion matrix")(command)


@dataclass(frozen=True)
class Pictures:
    """It refuses at once what it could not draw later."""

    program: Program
    task: Task
    data: Dataset
    confusion: Path | None
    boundary: Path | None

    def __post_init__(self) -> None:
        for path in filter(None, (self.confusion, self.boundary)):
            plots.check_plot_path(path)
            if not 0 < (self.task.classes or 0) <= MOST_CONFUSED_CLASSES:
                raise Error(
                    f"{path} needs a classifier of at most {MOST_CONFUSED_CLASSES:,} classes"
                )
        shapes = [layer.shape for layer in self.program.inputs.values()]
        scores = self.task.objective.shape
        one_class_each = scores == (1 if self.task.threshold is not None else self.task.classes,)
        if self.boundary and (shapes != [(2,)] or not one_class_each):
            calls = listed(layer.call for layer in self.program.inputs.values())
            raise Error(
                "a decision boundary needs the input vector(2) and one class for each sample",
                notes=[f"{self.program.name} takes {calls}"],
            )

    def save_confusion(self, result: Evaluation, title: str) -> None:
        if self.confusion and result.confusion is not None:
            classes = self.data.classes
            plots.save_confusion_matrix(self.confusion, result.confusion, classes, title=title)
            terminal.note(f"wrote {self.confusion}")

    def save_boundary(self, run: Runner, split: Split, title: str) -> None:
        shown = limited(split, MOST_PLOTTED_POINTS)
        if self.boundary and shown.targets is not None:
            ((name, points),) = shown.arrays().items()
            plots.save_decision_boundary(
                self.boundary,
                lambda grid: self.task.probabilities(run({name: grid})[SCORES]),
                points,
                self.task.actual(shown.targets),
                classes=self.data.classes,
                axes=self.data.columns,
                title=title,
            )
            terminal.note(f"wrote {self.boundary}")
