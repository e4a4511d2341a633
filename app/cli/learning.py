"""What `dlfc train` and `dlfc eval` share: their data, and their pictures of a classifier."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from dlfc.cli import options, terminal
from dlfc.cli.options import Command
from dlfc.compiler.autodiff import LOSSES, SCORES
from dlfc.compiler.diagnostics import Error
from dlfc.compiler.files import check_writable
from dlfc.compiler.notation import listed
from dlfc.compiler.program import Program
from dlfc.runtime.arrays import Runner
from dlfc.runtime.class_names import DataNames
from dlfc.runtime.data import load_dataset
from dlfc.runtime.data.dataset import Dataset, Split
from dlfc.runtime.training.evaluation import MOST_CONFUSED_CLASSES, Evaluation
from dlfc.runtime.training.splits import limited
from dlfc.runtime.training.task import Task
from dlfc.viz import plots
from dlfc.viz.training_report import confusion_lines

MOST_PLOTTED_POINTS = 5_000


limit_option = click.option(
    "--limit", type=click.IntRange(min=1), metavar="N", help="Use only N of the samples."
)
format_option = click.option(
    "--format", "style", type=click.Choice(["table", "json"]), default="table"
)


def column_options(command: Command) -> Command:
    """Gives a command `target` and `ignore`."""
    for name, purpose in {"--ignore": "leave out", "--target": "predict"}.items():
        text = f"A column of a CSV file to {purpose}. May be repeated."
        command = click.option(name, multiple=True, metavar="COLUMN", help=text)(command)
    return command


def data_options(command: Command) -> Command:
    """Gives a command `data`, `target`, `ignore`, `pixels`, `limit` and `loss`."""
    for option in (
        click.option(
            "--loss",
            type=click.Choice(list(LOSSES)),
            help="By default, chosen from the network and the targets.",
        ),
        limit_option,
        options.pixels_option,
        column_options,
        click.option(
            "--data",
            required=True,
            metavar="DATA",
            help="digits, iris, xor, spirals, mnist, fashion-mnist, cifar10, a folder, npz or CSV.",
        ),
    ):
        command = option(command)
    return command


def dataset_for(
    program: Program,
    data: str,
    known: DataNames,
    target: Sequence[str],
    ignore: Sequence[str],
    pixels: str | None,
) -> Dataset:
    return load_dataset(
        data,
        program,
        target=target,
        ignore=ignore,
        trained_on=known.columns or (),
        pixels=pixels,
        tell=terminal.Notes(),
    )


def show_scores(result: Evaluation, data: Dataset, part: str, style: str) -> None:
    terminal.show((_json if style == "json" else _table)(result, data, part))


def _json(result: Evaluation, data: Dataset, part: str) -> str:
    fields = {
        "accuracy": result.accuracy,
        "baseline": result.baseline,
        "loss": result.loss if result.loss_name else None,
        "loss_name": result.loss_name,
        "split": part,
        "samples": result.samples,
        "classes": data.classes,
        "confusion": None if result.confusion is None else result.confusion.tolist(),
    }
    return json.dumps(fields)


def _table(result: Evaluation, data: Dataset, part: str) -> str:
    lines = [] if result.accuracy is None else [f"accuracy  {result.accuracy:.4f}"]
    if result.baseline:
        lines.append(f"baseline  {result.baseline:.4f} (the share of the commonest class here)")
    if result.loss_name:
        lines.append(f"loss      {result.loss:#.4g} ({result.loss_name})")
    lines.append(f"samples   {result.samples:,} ({part})")
    if result.confusion is not None:
        lines += ["", *confusion_lines(result.confusion, data.classes)]
    return "\n".join(lines)


def picture_option(name: str, what: str) -> Callable[[Command], Command]:
    return click.option(
        name, type=options.PATH, metavar="FILE", help=f"Draw {what}: SVG, PNG or PDF."
    )


def picture_options(command: Command) -> Command:
    """Gives a command `confusion` and `boundary`."""
    command = picture_option("--boundary", "the decision boundary of two inputs")(command)
    return picture_option("--confusion", "the confusion matrix")(command)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    written, read = [path for path in outputs if path], list(inputs)
    for path in written:
        if [each.resolve() for each in written].count(path.resolve()) > 1:
            raise Error(f"{path} is named for two outputs", help="give each its own file")
        options.protect_inputs(path, *read)
        check_writable(path)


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
