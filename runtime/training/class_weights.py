"""Weights that make each class count the same in the loss, however rare it is.

If 1 sample in 100 is ill, a network that always answers "healthy" has a low loss. With the weights
50 for the ill and 0.505 for the healthy, each class makes up half of the loss.
"""

from dataclasses import replace

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.data.notes import note
from dlfc.runtime.training.task import Task


def balanced(task: Task, train: Split, validation: Split | None) -> Task:
    """The task with the weights n / (k·n_c), for k classes of which c has n_c of the n samples.

    Validation uses them too. Without them, its best epoch would be one that neglects a rare class.
    """
    _check_has_classes(task)
    counts = _class_counts(task, train)
    present = counts > 0
    weights = np.ones(len(counts))  # for a class that only validation has
    weights[present] = counts.sum() / (np.count_nonzero(present) * counts[present])
    if validation and (missing := np.count_nonzero(_class_counts(task, validation)[present] == 0)):
        note(
            f"validation has no sample of {counted(int(missing), 'class', 'classes')}, so its loss "
            "says nothing of those: give a larger --validation, or choose --epochs yourself"
        )
    return replace(task, objective=replace(task.objective, class_weights=tuple(weights.tolist())))


def _check_has_classes(task: Task) -> None:
    objective = task.objective
    if not task.classes:
        raise Error(
            "class weights need classes, but the network learns to predict values",
            help="leave out --class-weights",
        )
    if task.threshold is not None and objective.shape[objective.class_axis] > 1:
        raise Error(
            "class weights need one class for each sample, but each output is its own yes or no",
            objective.output.span,
            help="end the network with `softmax`, or leave out --class-weights",
        )


def _class_counts(task: Task, split: Split) -> np.ndarray:
    """A target of probabilities counts for each class by its probability."""
    assert task.classes
    targets = task.targets_of(split)
    if task.numbered or task.threshold is not None:
        return np.bincount(task.actual(targets), minlength=task.classes)
    by_class = np.moveaxis(task.encoded(targets), task.objective.class_axis + 1, -1)
    return np.asarray(by_class.reshape(-1, task.classes).sum(axis=0, dtype=np.float64))
