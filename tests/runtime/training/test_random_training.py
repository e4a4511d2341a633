"""Seeded random networks: a scheduled training step equals a plain one."""

import random
from functools import cache
from itertools import islice

import numpy as np
import pytest

import dlfc
from dlfc.compiler import ops
from dlfc.compiler.autodiff import objective_for
from dlfc.compiler.schedule import tiling
from dlfc.compiler.schedule.plan import Algorithm, Target
from dlfc.runtime.backends.plain import run_graph
from dlfc.runtime.backends.scheduled.kernels.sums import CONVOLUTIONS
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.training.backprop import Backprop
from dlfc.runtime.training.task import Task
from support.networks import lively_weights, network, random_inputs
from support.random_programs import random_source

SEEDS = range(120)


def both_paths(net, target, frozen=(), seed=0):
    weights = net.compile(lively_weights(net, seed)).weights
    task = Task(objective_for(net.program, "squared_error"))
    return [Backprop(net.program, weights, task, each, frozen) for each in (target, None)]


def random_batch(net, size, seed):
    shape = next(iter(net.program.outputs.values())).shape
    targets = np.random.default_rng(seed).normal(size=(size, *shape))
    return Split.of(random_inputs(net, size, seed), targets)


def gradient_error(scheduled, plain, batch, context=""):
    """As a share of the largest gradient of the same layer. One that float32 cannot hold even on
    the plain path, such as that of a layer whose effect a batch norm undoes, is left out."""
    exact = run_graph(plain.step.graph, plain.weights, plain.inputs(batch, 0, 1), np.float64)
    assert scheduled(batch, 0, 1)[0] == pytest.approx(plain(batch, 0, 1)[0], rel=1e-4), context
    expected, worst = plain.parameters.gradients, 0
    for name, gradient in scheduled.parameters.gradients.items():
        layer = name.rpartition(".")[0]
        largest = max(np.abs(expected.get(f"{layer}.{n}", 0)).max() for n in ("weight", "bias"))
        if np.abs(exact[f"∇{name}"] - expected[name]).max() < 1e-4 * largest:
            worst = np.maximum(worst, np.abs(gradient - expected[name]).max() / largest)
    for name, array in plain.weights.items():
        error = np.abs(scheduled.weights[name] - array).max()
        assert error <= 1e-4 * np.abs(array).max(), f"{name}\n{context}"
    return worst


@cache
def case(seed):
    generator, source = random.Random(seed), random_source(seed)
    net = dlfc.parse(source)
    target = Target(generator.choice([1, 2, 3]), small_products=generator.random() < 0.5)
    layers = [layer for layer in net.program.layers.values() if generator.random() < 0.15]
    frozen = [weight.name for layer in layers for weight in layer.weights]
    return source, net, both_paths(net, target, frozen, seed), generator.choice([3, 4, 7, 70])


@pytest.mark.parametrize("seed", SEEDS)
def test_both_paths_agree(seed):
    source, net, paths, size = case(seed)
    batches = (random_batch(net, size, seed + draw) for draw in range(99))
    for _ in range(2):
        # A value within rounding of a ReLU's or a maximum's corner may fall on either side of it,
        # which moves a gradient by that one term. Such bad luck goes with the batch: it is the
        # same on a second try, and gone on another batch.
        for batch in islice(batches, 3):
            if (error := gradient_error(*paths, batch, source)) <= 1e-3:
                break
            assert error == gradient_error(*paths, batch, source), source
        assert error <= 1e-3, source
        for path in paths:  # whatever was worked out from the weights must follow them
            path.parameters.values *= -0.9


def test_the_cases_reach_every_backward_kernel():
    schedules = [case(seed)[2][0].run.schedule(case(seed)[3]) for seed in SEEDS]
    steps = [step for schedule in schedules for step in schedule.steps]
    used = {type(op) for step in steps for op in ops.Fused.of(step.node).ops}
    backward_only = {
        op
        for op in map(vars(ops).get, ops.__all__)
        if op.__module__.endswith(".gradients") and not op.__subclasses__()
    }
    assert used >= backward_only | {ops.Sum, ops.BatchSum}
    kernels = {s.kernel.algorithm for s in steps if isinstance(s.node.op, ops.ConvWeightGradient)}
    assert kernels == set(CONVOLUTIONS)
    assert any(s.shares(stage) > 1 for s in schedules for stage in s.stages if stage.summed)
    assert Algorithm.SCATTER in {step.kernel.algorithm for step in steps}


@pytest.mark.parametrize(("tile", "threads"), [(1, 1), (2, 3), (4, 2), (9, 2)])
def test_batch_norm_measures_the_whole_batch_however_it_is_tiled(monkeypatch, tile, threads):
    monkeypatch.setattr(tiling, "modes", lambda batch, target: [tiling.Mode(tile)])
    net = network("input tensor(3, 4, 5); it: batchnorm(momentum=1) -> dropout -> conv(2, 3)")
    scheduled, plain = both_paths(net, Target(threads))
    batch = random_batch(net, 9, seed=0)
    x = batch.inputs["input"]
    x += np.arange(9).reshape(9, 1, 1, 1)  # each tile's own statistics would be far off
    assert gradient_error(scheduled, plain, batch) <= 1e-3
    np.testing.assert_allclose(scheduled.weights["it.running_mean"], x.mean((0, 2, 3)), rtol=1e-5)
    np.testing.assert_allclose(
        scheduled.weights["it.running_var"], x.var((0, 2, 3), ddof=1), rtol=1e-5
    )
    assert {stage.tile for stage in scheduled.run.schedule(9).stages} == {tile}


@pytest.mark.parametrize("seed", SEEDS[:25])
def test_later_tiles_add_to_the_subtotals(monkeypatch, seed):
    monkeypatch.setattr(tiling, "modes", lambda batch, target: [tiling.Mode(2)])
    net = dlfc.parse(random_source(seed))
    paths = both_paths(net, Target(1), seed=seed)
    assert gradient_error(*paths, random_batch(net, 11, seed)) <= 1e-3
    schedule = paths[0].run.schedule(11)
    assert all(
        schedule.shares(stage) < schedule.tile_count(stage)
        for stage in schedule.stages
        if stage.summed
    )


def test_a_large_image_is_summed_band_by_band():
    net = network("input tensor(3, 250, 240); conv(16, 5) -> tanh -> conv(32, 3) -> global_avgpool")
    scheduled, plain = both_paths(net, Target(2, small_products=True))
    assert gradient_error(scheduled, plain, random_batch(net, 2, seed=0)) <= 1e-3
    sums = [s for s in scheduled.run.schedule(2).steps if isinstance(s.node.op, ops.WeightGradient)]
    assert all(len(step.pieces) > 1 for step in sums)


def test_batch_norm_keeps_its_precision_far_from_zero():
    net = network("input vector(3); batchnorm -> dense(2)")
    batch = random_batch(net, 512, seed=0)
    batch.inputs["input"][...] += 2000  # years, say
    assert gradient_error(*both_paths(net, Target(2)), batch) <= 1e-3
