"""What the language cannot say yet: any axis, any weight that broadcasts, integers, and new ops.

Each graph runs on the plain path, the scheduled path and ONNX Runtime, and its gradients are
checked by finite differences.
"""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from dlfc.compiler import ops
from dlfc.compiler.autodiff.step import training_mode
from dlfc.compiler.export.onnx import to_onnx
from dlfc.compiler.ir import DType
from dlfc.compiler.ir.facts import Algorithm
from dlfc.compiler.passes import PORTABLE, optimized
from dlfc.compiler.schedule import choice, scheduler
from dlfc.compiler.schedule.plan import Target
from dlfc.runtime.backends.constants import Constants
from dlfc.runtime.backends.onnx.engine import Engine
from dlfc.runtime.backends.plain import KERNELS, run_graph
from dlfc.runtime.backends.scheduled import Executor, MutableArrays
from dlfc.runtime.backends.scheduled.kernels.elementwise import ELEMENTWISE
from dlfc.runtime.backends.scheduled.kernels.job import DIRECT
from support.graphs import (
    assert_gradients_are_right,
    differentiated,
    formula_graph,
    indices,
    random_values,
    weight,
)
from support.networks import assert_agree, network, run_onnx

SHAPE, BATCH = (3, 4, 5), 5
PROGRAM = network("input vector(1); it: relu").program  # the export looks up the layer `it`


def split(graph, batch):
    """Random weights and inputs."""
    values = random_values(graph, batch)
    weights = {n: np.array(a, "f") for n, a in values.items() if n not in graph.inputs}
    inputs = {n: values[n].astype(x.type.dtype.value) for n, x in graph.inputs.items()}
    return weights, inputs


def assert_scheduled_agrees(graph, batch=BATCH):
    """Returns the schedule."""
    weights, inputs = split(graph, batch)
    sums = {n: np.empty(y.shape, "f") for n, y in graph.outputs.items() if not y.batched}
    executor = Executor(graph, Constants(weights), Target(2), MutableArrays(results=sums))
    found = executor(inputs) | sums
    assert_agree({name: found[name] for name in graph.outputs}, run_graph(graph, weights, inputs))
    return executor.schedule(batch)


def assert_right_everywhere(graph):
    weights, inputs = split(graph, BATCH)
    for each in (graph, optimized(graph, PORTABLE)):
        expected = run_onnx(to_onnx(PROGRAM, each, Constants(weights)), inputs)
        assert_agree(run_graph(graph, weights, inputs), expected)
    assert_gradients_are_right(graph)
    assert_scheduled_agrees(differentiated(graph))
    return assert_scheduled_agrees(graph)


def batch_norm(x, axis):
    names = ("gamma", "beta", "running_mean", "running_var")
    return x.apply(ops.BatchNorm(axis, 1e-5, 0.1), *(weight(x, n, x.shape[axis]) for n in names))


def per_channel(x):
    numbers = ops.Constant.per_channel(
        [2 - n / 3 for n in range(x.node.type.features)], x.node.type
    )
    return replace(x, node=x.builder.emit(numbers))


def dense(x, units=6):
    return x.apply(ops.Dense(), weight(x, "W", units, x.shape[-1]), weight(x, "b", units))


def conv(x, name="K"):
    window = ops.Window((ops.WindowAxis(2, after=1),) * 2)
    return x.apply(ops.Conv(window), weight(x, name, 3, x.shape[0], 2, 2))


ALONG_AN_AXIS = {
    "slice": lambda x, axis: x.apply(ops.Slice(axis, 1, 2)),
    "concat": lambda x, axis: (x * x).apply(ops.Concat(axis), x.apply(ops.Slice(axis, 0, 2)), x),
    "batch norm": batch_norm,
    "dense and batch norm": lambda x, axis: batch_norm(dense(x), axis),
    "gather": lambda x, axis: x.apply(ops.Gather(axis), indices(x, axis, 7)),
    "cross-entropy": lambda x, axis: x.apply(ops.LogSoftmax(axis)).apply(
        ops.Gather(axis), indices(x, axis, 1)
    ),
}


@pytest.mark.parametrize(("axis", "feature_axis"), list(product(range(3), repeat=2)))
@pytest.mark.parametrize("name", ALONG_AN_AXIS)
def test_an_op_works_along_any_axis(name, axis, feature_axis):
    graph = formula_graph(lambda x: ALONG_AN_AXIS[name](x, axis), SHAPE, feature_axis)
    assert_right_everywhere(graph)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("name", ALONG_AN_AXIS)
def test_an_op_works_along_any_axis_between_convolutions(name, axis):
    """There its values lie channels last or, in a long batch, with the batch last."""
    graph = formula_graph(lambda x: conv(ALONG_AN_AXIS[name](conv(x), axis), "L"), SHAPE)
    for batch in (BATCH, 70):
        assert_scheduled_agrees(graph, batch)
        assert_scheduled_agrees(differentiated(graph), batch)


@pytest.mark.parametrize("axis", range(3))
def test_batch_norm_in_training_measures_along_any_axis(axis):
    graph = formula_graph(lambda x: batch_norm(x, axis), SHAPE)
    graph = training_mode(graph, {"gamma"})[0]
    weights, inputs = split(graph, BATCH)
    means = np.moveaxis(inputs["input"], axis + 1, 0).reshape(SHAPE[axis], -1).mean(axis=1)
    moved = run_graph(graph, weights, inputs)["running_mean"]
    np.testing.assert_allclose(moved, 0.9 * weights["running_mean"] + 0.1 * means, atol=1e-6)
    assert_gradients_are_right(graph)
    assert_scheduled_agrees(graph)
    assert_scheduled_agrees(differentiated(graph))


@pytest.mark.parametrize(("feature_axis", "folds"), [(0, False), (1, False), (2, True)])
def test_constants_and_batch_norm_go_by_the_feature_axis(feature_axis, folds):
    def formula(x):
        y = batch_norm(dense((x - per_channel(x)) / per_channel(x)), feature_axis)
        return y * per_channel(y)

    graph = formula_graph(formula, SHAPE, feature_axis)
    assert_right_everywhere(graph)
    left = [node.op.name for node in optimized(graph, PORTABLE).nodes if node.batched]
    assert (left == ["input", "dense"]) == folds


def test_a_gradient_returns_to_the_feature_axis_that_its_value_had():
    def formula(x):
        y = (x * x).apply(ops.Transpose((1, 0), feature_axis=0)).apply(ops.Tanh())
        return y.reshaped((4, 3), feature_axis=1) * weight(x, "w", 3)

    assert assert_right_everywhere(formula_graph(formula, (3, 4), feature_axis=1))


def test_concats_along_different_axes():
    def formula(x):
        left, right = (conv(x, "K").apply(ops.Concat(1), conv(x, name)) for name in "LM")
        return (left * 2).apply(ops.Concat(2), right)

    graph = formula_graph(lambda x: conv(x, "K").apply(ops.Concat(1), conv(x, "L")), SHAPE)
    assert_right_everywhere(graph)
    assert_scheduled_agrees(formula_graph(formula, SHAPE))


@pytest.mark.parametrize("feature_axis", range(3))
def test_pieces_follow_the_feature_axis(monkeypatch, feature_axis):
    """The cost model would not cut anything so small, so every cut that it could make is forced."""
    chosen = choice.choose

    def forced(work, *arguments):
        usual = chosen(work, *arguments)
        if isinstance(work.op, ops.Dense):
            return replace(usual, part=4) if feature_axis == 2 else usual
        return replace(usual, band=2, part=2) if work.op.scheduling.bands else usual

    def formula(x):
        y = dense(x.apply(ops.Tanh()) * per_channel(x) + weight(x, "table", *SHAPE))
        return (y * per_channel(y)).apply(ops.Sigmoid()) + weight(x, "rows", 4, 6)

    monkeypatch.setattr(choice, "choose", forced)
    monkeypatch.setattr(
        scheduler, "modes", lambda batch, target: [scheduler.Mode(batch, split=True)]
    )
    steps = assert_scheduled_agrees(formula_graph(formula, SHAPE, feature_axis)).steps
    assert max(piece.channels.stop for piece in steps[1].pieces) == SHAPE[feature_axis]
    assert max(piece.rows.stop for piece in steps[1].pieces) == (3 if feature_axis else 4)


def test_threads_share_the_units_of_a_dense_layer_whose_features_are_last():
    graph = formula_graph(lambda x: dense(x, 2048), (8, 1024), feature_axis=1)
    assert len(assert_scheduled_agrees(graph, batch=1).steps[1].pieces) == 2


WEIGHT_SHAPES = [(), (1,), (5,), (4, 5), (4, 1), *product((1, 3), (1, 4), (1, 5))]


@pytest.mark.parametrize("shape", WEIGHT_SHAPES, ids=str)
def test_a_weight_of_any_shape_that_broadcasts_gets_its_gradient(monkeypatch, shape):
    def formula(x):
        return (x * weight(x, "scale", *shape) + weight(x, "shift", *shape)).apply(ops.Tanh())

    assert_right_everywhere(formula_graph(formula, SHAPE))
    assert_gradients_are_right(formula_graph(formula, (3, 1, 1)))  # the weight is the larger
    assert_scheduled_agrees(differentiated(formula_graph(formula, (3, 1, 1))))
    after_a_convolution = differentiated(formula_graph(lambda x: formula(conv(x)), SHAPE))
    assert_scheduled_agrees(after_a_convolution, batch=70)
    monkeypatch.setattr(scheduler, "modes", lambda batch, target: [scheduler.Mode(2)])
    assert_scheduled_agrees(after_a_convolution, batch=21)


def test_integers_keep_every_bit_on_every_back_end():
    def formula(x):
        numbers = indices(x, 0, 3).apply(ops.Transpose((2, 0, 1))).reshaped((10, 6))
        return numbers.apply(ops.Concat(1), numbers.apply(ops.Slice(1, 2, 3)))

    graph = formula_graph(formula, SHAPE)
    _, inputs = split(graph, BATCH)
    inputs["below 3"] += 2**60  # far more than a float32 can tell apart
    moved = inputs["below 3"].transpose(0, 3, 1, 2).reshape(BATCH, 10, 6)
    expected = np.concatenate([moved, moved[..., 2:5]], axis=2)
    model = to_onnx(PROGRAM, graph, Constants({}))
    for results in (
        run_graph(graph, {}, inputs),
        run_graph(graph, {}, inputs, np.float64),
        Executor(graph, Constants({}), Target(2))(inputs),
        run_onnx(model, inputs),
        Engine().session(model.SerializeToString())(inputs),
    ):
        np.testing.assert_array_equal(results["output"], expected, strict=True)
    assert graph.outputs["output"].type.dtype is DType.INT64


def test_an_index_beyond_the_axis_is_refused():
    graph = formula_graph(lambda x: x.apply(ops.Gather(1), indices(x, 1, 1)))
    _, inputs = split(graph, BATCH)
    inputs["below 4"][0, 0] = 4
    with pytest.raises(IndexError):
        run_graph(graph, {}, inputs)
    with pytest.raises(IndexError):
        Executor(graph, Constants({}), Target(1))(inputs)


def test_ops_without_a_scheduled_kernel_run_their_plain_ones(monkeypatch):
    net = network(
        "input tensor(3, 9, 9); conv(4, 3) -> gelu -> avgpool(2) -> batchnorm -> elu -> flatten"
        " -> layernorm -> softmax"
    )
    chosen = choice.choose

    def in_bands(work, *arguments):
        usual = chosen(work, *arguments)
        return replace(usual, band=2) if work.op.scheduling.bands else usual

    monkeypatch.setattr(choice, "choose", in_bands)
    monkeypatch.setattr(DIRECT, "functions", {})
    monkeypatch.setattr(ELEMENTWISE, "functions", {})
    assert_scheduled_agrees(net.program.graph)
    assert_scheduled_agrees(differentiated(net.program.graph))


@pytest.mark.parametrize("bands", [False, True])
def test_a_new_sum_over_the_batch_runs_its_plain_kernel(monkeypatch, bands):
    class SumOfCubes(ops.BatchSum):
        scheduling = replace(ops.BatchSum.scheduling, bands=bands)

    chosen = choice.choose
    monkeypatch.setitem(KERNELS.functions, SumOfCubes, lambda op, x: (x**3).sum((0, 2, 3)))
    monkeypatch.setattr(scheduler, "modes", lambda batch, target: [scheduler.Mode(2)])
    if bands:
        monkeypatch.setattr(choice, "choose", lambda *given: replace(chosen(*given), band=2))
    graph = formula_graph(lambda x: x.apply(SumOfCubes((0,))), SHAPE)
    assert assert_scheduled_agrees(graph, batch=21).steps[1].kernel.algorithm is Algorithm.DIRECT
