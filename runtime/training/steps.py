"""Targets for each step of a sequence.

A `Split` holds them as N×T or N×T×D, and what lies past a sample's end means nothing. To check or
score them, the real steps are taken out as one long batch, in which each counts as a sample does.
"""

from math import prod

import numpy as np

from dlfc.compiler.autodiff import Objective, answers_each_step, first_output, varying_steps
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted, times
from dlfc.compiler.ir.program import Program
from dlfc.runtime.backends.by_length import lengths_of, rounded_up
from dlfc.runtime.data.dataset import Split


def step_counts(split: Split, tokens: str | None, most: int) -> np.ndarray:
    """How many steps each sample's output has."""
    return lengths_of(split.inputs[tokens][split.rows]) if tokens else np.full(len(split), most)


def rounded_longest(split: Split, tokens: str, most: int) -> int:
    """The length at which these samples can all run."""
    return rounded_up(int(step_counts(split, tokens, most).max()), most)


def real_steps(array: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """N×T×… as (the real steps of all the samples)×…"""
    if (counts == array.shape[1]).all():  # no copy, since scores can be large
        return array.reshape(len(array) * array.shape[1], *array.shape[2:])
    return np.asarray(array[np.arange(array.shape[1]) < counts[:, np.newaxis]])


def answers(objective: Objective, split: Split, array: np.ndarray) -> np.ndarray:
    """A split's scores or targets, with each real step as a sample of one step if each has one."""
    if not objective.per_step:
        return array
    steps = real_steps(array, step_counts(split, objective.tokens, objective.shape[0]))
    return steps.reshape(len(steps), 1, prod(steps.shape[1:]))


def count_answers(objective: Objective, split: Split) -> int:
    """What the mean of the loss is over: the samples, or their real steps."""
    if not objective.per_step:
        return len(split)
    return int(step_counts(split, objective.tokens, objective.shape[0]).sum())


def checked_targets(program: Program, split: Split) -> np.ndarray | None:
    """What `task_for` takes: a target for each sample, or for each real step."""
    if split.targets is None or not answers_each_step(program):
        return split.targets
    output, tokens, shape = first_output(program), varying_steps(program), split.targets.shape
    counts = step_counts(split, tokens, output.shape[0])
    if len(shape) == 1:
        raise Error(
            f"there is one target for each sample, but {program.name} answers at each step",
            output.span,
            help="give a target for each step; or put `take(last)` or `global_avgpool` before the "
            "last dense layer, for one answer",
        )
    fits = counts.max(initial=0) <= shape[1] <= output.shape[0]
    if not fits or shape[2:] not in ((), (1,), output.shape[1:]):
        longest = counted(int(counts.max(initial=0)), "step")
        raise Error(
            f"the targets are {times(shape)}, but the output is N×{times(output.shape)}",
            output.span,
            notes=[f"the longest sample has {longest}"] if tokens else [],
            help="give each step its class number, or a value for each of its features; "
            "or, for one answer, put `take(last)` before the last dense layer",
        )
    targets = real_steps(split.targets, counts)
    if not np.isfinite(targets).all():
        raise Error("the targets hold NaN or infinite values")
    return targets
