"""Seeded random networks on sequences, with samples of mixed lengths and each of the losses."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import dlfc
from dlfc.compiler import ops
from dlfc.compiler.autodiff import LOSS, LOSSES, objective_for
from dlfc.compiler.schedule.plan import Target
from dlfc.runtime.backends.by_length import lengths_of
from dlfc.runtime.backends.plain import run_graph
from dlfc.runtime.backends.plain.interpreter import KERNELS
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.data.feeds import checked_feeds
from dlfc.runtime.training.backprop import Backprop
from dlfc.runtime.training.task import Task
from support.random_sequences import random_samples, random_sequence_source

SEEDS = range(30)
source_of = cache(random_sequence_source)
SAMPLES, STEP = 4, 1e-6


@cache
def case(seed):
    """A network, its weights, a task and a batch. The targets past a sample's end are nonsense."""
    generator, program = (
        np.random.default_rng(seed),
        dlfc.parse(source_of(seed)).program,
    )
    weights = {}
    for name, weight in program.weights.items():
        size = 1 / np.sqrt(weight.size / weight.shape[0]) if weight.shape[1:] else 0.5
        values = generator.normal(size=weight.shape) * size
        weights[name] = (1 + values**2 if "running_var" in name else values).astype(np.float32)
    objective = objective_for(program, list(LOSSES)[seed % 3], numbered=seed % 2 == 0)
    classes, shape = objective.shape[objective.class_axis], objective.target_type.shape
    if seed % 5 < 2:
        count = max(2, classes)
        objective = replace(objective, class_weights=tuple(generator.uniform(0.5, 2, count)))
    targets = generator.random((SAMPLES, *shape))
    targets = np.floor(targets * classes) if objective.numbered else targets
    inputs = checked_feeds(program, random_samples(program, SAMPLES, seed))
    if objective.tokens:
        targets[inputs[objective.tokens] == ops.PADDING] = np.nan
    return program, weights, Task(objective), Split.of(inputs, targets)


def exact(backprop, batch, weights=None):
    """The loss and the gradients in float64."""
    graph, inputs = backprop.step_for(batch).graph, backprop.inputs(batch, 0, 1)
    return run_graph(graph, weights or backprop.weights, inputs, np.float64)


def check_against_differences(seed):
    """Along a random direction in each weight, which needs two losses and not two for each cell."""
    program, weights, task, batch = case(seed)
    plain, generator = Backprop(program, weights, task, None), np.random.default_rng(seed)
    step, inputs = plain.step_for(batch), plain.inputs(batch, 0, 1)
    forward = step.graph.with_outputs({LOSS: step.graph.outputs[LOSS]}).pruned()
    found = exact(plain, batch)
    for name, output in step.gradients.items():
        direction = generator.normal(size=weights[name].shape)
        moved = (weights | {name: weights[name] + by * direction} for by in (STEP, -STEP))
        above, below = (run_graph(forward, each, inputs, np.float64)[LOSS] for each in moved)
        slope = pytest.approx((above - below) / (2 * STEP), rel=1e-5, abs=1e-7)
        assert np.vdot(found[output], direction) == slope, f"{name}\n{source_of(seed)}"


def test_the_cases_reach_the_gradient_of_each_table_and_cell():
    used = set()
    for program, weights, task, batch in map(case, SEEDS):
        graph = Backprop(program, weights, task, None).step_for(batch).graph
        used |= {node.op for node in graph.nodes}
    assert any(isinstance(op, ops.EmbeddingGradient) for op in used)
    cells = {op.forward.cell for op in used if isinstance(op, ops.RecurrentGradient)}
    assert cells == set(ops.GATES)


@pytest.mark.parametrize("seed", SEEDS)
def test_gradients_match_finite_differences(seed):
    check_against_differences(seed)


def test_a_planted_fault_is_found(monkeypatch):
    """Backpropagation through time is made to forget the mask."""
    sound = KERNELS.functions[ops.RecurrentGradient]
    monkeypatch.setitem(KERNELS.functions, ops.RecurrentGradient, lambda *given: sound(*given[:8]))
    with pytest.raises(AssertionError, match="network Random"):
        for seed in SEEDS:
            check_against_differences(seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_scheduled_gradients_are_the_plain_ones(seed):
    program, weights, task, whole = case(seed)
    target = Target(1 + seed % 3, small_products=seed % 2 == 0)
    plain, scheduled = (Backprop(program, weights, task, each) for each in (None, target))
    longest = np.argmax(sum(map(_sizes, whole.inputs.values())))
    shorter = whole.part(np.arange(SAMPLES) != longest)
    for batch in (whole, shorter, whole):  # each length's graph must see the weights of the moment
        expected = exact(plain, batch)
        assert scheduled(batch, 0, 1)[0] == pytest.approx(expected[LOSS], rel=1e-4)
        largest = max(np.abs(expected[output]).max() for output in plain.step.gradients.values())
        for name, output in plain.step.gradients.items():
            error = np.abs(scheduled.parameters.gradients[name] - expected[output]).max()
            allowed = 1e-3 * np.abs(expected[output]).max() + 1e-5 * largest
            assert error <= allowed, f"{name}\n{source_of(seed)}"
        for path in (plain, scheduled):
            path.parameters.values *= -0.9


def _sizes(samples):
    return lengths_of(samples) if samples.dtype.kind == "i" else np.ones(len(samples))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_batch_is_the_weighted_mean_of_its_samples(seed):
    """Without what depends on the batch: dropout gets the rate 0, and batch norm is frozen."""
    _, weights, task, batch = case(seed)
    program = dlfc.parse(source_of(seed).replace("dropout", "dropout(0)")).program
    known = task.objective
    objective = objective_for(program, known.loss, numbered=known.numbered)
    task = Task(replace(objective, class_weights=known.class_weights))
    frozen = [name for name in weights if "batchnorm" in name]
    plain, tokens = Backprop(program, weights, task, None, frozen), objective.tokens
    counts = lengths_of(batch.inputs[tokens]) if tokens else np.ones(SAMPLES)
    alone = [exact(plain, batch.part(slice(row, row + 1))) for row in range(SAMPLES)]
    together = exact(plain, batch)
    for name in (LOSS, *plain.step.gradients.values()):
        mean = np.average([each[name] for each in alone], axis=0, weights=counts)
        np.testing.assert_allclose(
            together[name], mean, rtol=1e-7, atol=1e-10, err_msg=source_of(seed)
        )
