"""Backpropagation as a pass: from a network's graph to the graph of one training step.

forward graph ─ training_mode ─ objective, losses ─ backward, rules/ ─ an ordinary graph
"""

from dlfc.compiler.autodiff.losses import LOSSES
from dlfc.compiler.autodiff.objective import (
    LOSS,
    SCORES,
    TARGET,
    Objective,
    objective_for,
    usual_objective,
)
from dlfc.compiler.autodiff.step import TrainingGraph, training_graph

__all__ = [
    "LOSS",
    "LOSSES",
    "SCORES",
    "TARGET",
    "Objective",
    "TrainingGraph",
    "objective_for",
    "training_graph",
    "usual_objective",
]
