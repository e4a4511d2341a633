"""Matching a data set's targets with a network's output."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from dlfc.compiler.autodiff.objective import (
    answers_each_step,
    could_reconstruct,
    first_output,
    natural_loss,
)
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import listed
from dlfc.compiler.ir.program import Program
from dlfc.compiler.layers.inputs import vocabulary_of
from dlfc.runtime.data.corpus import Corpus
from dlfc.runtime.data.dataset import Dataset, Split
from dlfc.runtime.data.source import DataSource
from dlfc.runtime.training.forecasting import forecast_task
from dlfc.runtime.training.language import next_token_task
from dlfc.runtime.training.steps import checked_targets
from dlfc.runtime.training.task import Task, task_for, wrong_class_count
from dlfc.runtime.weights.record import Record


def matched(
    program: Program, data: DataSource | Dataset, known: Record, loss: str | None, to_train: bool
) -> tuple[Task, Dataset]:
    """The task, and the data as it needs it. `known` is what the weights remember."""
    if isinstance(data, DataSource):
        data = data.load(known.read_options(program, to_train=to_train))
    if isinstance(data, Corpus):
        return next_token_task(program, loss), data
    if data.forecast:
        return forecast_task(program, data, loss), data
    if not data.name:  # a caller's own arrays need not have every class
        data = _with_labels_that_fit(program, data, known, loss, to_train)
        return task_for(program, checked_targets(program, data.train), loss, data.classes), data
    if not to_train or set(data.classes or ()) & set(known.classes or ()):
        data = _renumbered(data, known.classes, to_train)
    # An autoencoder has no use for labels, unless the user asked for them by name. But a sequence
    # in the shape of its input is likelier to be a forecaster that lacks its `take(last)`.
    reconstructs = could_reconstruct(program) and loss != "cross_entropy" and not data.targets
    is_sequence = first_output(program).result.type.is_sequence
    if reconstructs and not is_sequence and _has_unsuitable_targets(program, data):
        data = _with_targets(replace(data, classes=None), lambda _: None)
    data = _with_labels_that_fit(program, data, known, loss, to_train)
    targets = _all_targets(program, data)
    task = task_for(program, targets, loss, data.classes)
    # Training needs samples of every class. `task_for` has counted those that have names.
    unnamed = task.numbered and not data.classes and not _may_lack_classes(program)
    if to_train and unnamed and targets is not None and targets.max() + 1 != task.classes:
        raise wrong_class_count(program, task.objective, int(targets.max()) + 1)
    return task, data


def _with_labels_that_fit(
    program: Program, data: Dataset, known: Record, loss: str | None, to_train: bool
) -> Dataset:
    """Labels such as 2 and 4 become the classes 0 and 1, if the network has no outputs 2 and 4."""
    if _may_lack_classes(program):
        return data
    targets = _all_targets(program, data)
    if data.classes or targets is None or targets.size != len(targets):
        return data
    labels = known.labels
    if not labels and to_train and not known.loss:
        labels = _unfitting_labels(program, np.unique(targets), loss, bool(data.name))
    if not labels:
        return data
    classes = tuple(known.classes if known.labels and known.classes else map(str, labels))
    data = replace(data, classes=classes, labels=tuple(labels))
    return data.changed(lambda split: with_class_numbers(split, labels))


def _unfitting_labels(
    program: Program, values: np.ndarray, loss: str | None, needs_all: bool
) -> tuple[int, ...] | None:
    """None if they are no labels, or suit the outputs as they are."""
    output = first_output(program).result.type
    is_yes_or_no = output.size == 1 and (loss or natural_loss(program)) == "binary_cross_entropy"
    if (values % 1 != 0).any() or not (is_yes_or_no or output.size == max(output.shape) > 1):
        return None
    classes = max(2, output.size)
    in_range = values[0] >= 0 and values[-1] < classes
    if in_range and (values[-1] + 1 == classes or is_yes_or_no or not needs_all):
        return None
    # If a file has too many or too few of them, `task_for` then says how many units it needs.
    return (
        tuple(map(int, values))
        if len(values) == classes or (needs_all and not is_yes_or_no)
        else None
    )


def with_class_numbers(split: Split, labels: Sequence[int]) -> Split:
    """`labels` is sorted, and has the number by which the data knows each class."""
    if split.targets is None:
        return split
    if len(unknown := np.setdiff1d(split.targets, labels)):
        raise Error(
            f"the weights were not trained on the labels {listed(f'{x:g}' for x in unknown)}",
            notes=[f"they know {listed(map(str, labels))}"],
        )
    return replace(split, targets=np.searchsorted(labels, split.targets))


def _may_lack_classes(program: Program) -> bool:
    """No data set has every token of a vocabulary, and the classes of steps are often tokens."""
    vocabularies = [(vocabulary_of(layer),) for layer in program.inputs.values() if layer.tokens]
    return answers_each_step(program) or first_output(program).shape in vocabularies


def _all_targets(program: Program, data: Dataset) -> np.ndarray | None:
    if data.train.targets is None or data.test.targets is None:
        return None
    parts = (checked_targets(program, split) for split in data.splits)
    return np.concatenate([part for part in parts if part is not None])


def _has_unsuitable_targets(program: Program, data: Dataset) -> bool:
    if answers_each_step(program):
        steps = first_output(program).shape[:1]
        return data.train.targets is not None and data.train.targets.shape[1:2] != steps
    targets = _all_targets(program, data)
    return targets is not None and not _are_for_the_output(program, targets)


def _are_for_the_output(program: Program, targets: np.ndarray) -> bool:
    """Values in its shape, a class for each of its cells, or as many classes as it has units."""
    shape, size = first_output(program).shape, np.prod(targets.shape[1:])
    if size == np.prod(shape):
        return True
    if size > 1:
        return bool(size == np.prod(shape[1:]))
    return bool(targets.max() + 1 == shape[0] or (targets.min(), targets.max()) == (1, shape[0]))


def _renumbered(data: Dataset, classes: Sequence[str] | None, to_train: bool) -> Dataset:
    """With the class numbers that the weights were trained on: a file may hold only some."""
    if not classes or not data.classes:
        return data
    numbers = {name: number for number, name in enumerate(classes)}
    if unknown := [name for name in data.classes if name not in numbers]:
        raise Error(
            f"{data.name} has classes that the weights were not trained on: {listed(unknown)}",
            notes=[f"they know {listed(classes)}"],
            help="to learn other classes, use --reset on the last layer" if to_train else None,
        )
    table = np.array([numbers[name] for name in data.classes])
    return _with_targets(replace(data, classes=tuple(classes)), lambda old: table[old])


def _with_targets(data: Dataset, change: Callable[[np.ndarray], np.ndarray | None]) -> Dataset:
    def changed(split: Split) -> Split:
        return split if split.targets is None else replace(split, targets=change(split.targets))

    return data.changed(changed)
