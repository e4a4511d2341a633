"""Cross-entropy on class numbers and on probabilities, against PyTorch's recorded results."""

import json
from dataclasses import replace

import numpy as np
import pytest

from dlfc.compiler.autodiff import LOSS, SCORES, TARGET, training_graph
from dlfc.compiler.autodiff.backward import backward
from dlfc.compiler.ir import DType
from dlfc.compiler.passes.rewriter import Rewriter
from dlfc.compiler.schedule.plan import Target
from dlfc.runtime.backends.constants import Constants
from dlfc.runtime.backends.plain import run_graph
from dlfc.runtime.backends.scheduled import Executor, MutableArrays
from dlfc.runtime.training.task import task_for
from recorded.record_training import LOSS_CASES, LOSS_RECORD, loss_case
from support.graphs import formula_graph, weight
from support.networks import network


@pytest.mark.parametrize("scheduled", [False, True])
@pytest.mark.parametrize("name", LOSS_CASES)
def test_the_loss_and_its_gradient_are_pytorchs(name, scheduled):
    """A shift of zeros is added to the scores, so its gradient is the sum of theirs."""
    (shape, axis, numbered), (scores, targets) = LOSS_CASES[name], loss_case(name)
    program = network(f"input tensor({', '.join(map(str, shape))}); softmax(axis={axis})").program
    task = task_for(program, targets)

    def loss(x):
        shifted = x + weight(x, "shift", *shape)
        return replace(x, node=task.objective.emit(x.builder, shifted.node, None))

    forward = formula_graph(loss, shape)
    rewriter = Rewriter(forward)
    total = rewriter.apply(lambda node: None)["output"]
    (gradient,) = backward(rewriter, total, [forward.nodes[1]]).values()
    graph = rewriter.finish({LOSS: total, "gradient": gradient})
    weights = {"shift": np.zeros(shape, "f")}
    inputs = {"input": scores, TARGET: task.encoded(targets)}
    if scheduled:
        found = {LOSS: np.empty((), "f"), "gradient": np.empty(shape, "f")}
        Executor(graph, Constants(weights), Target(2), MutableArrays(results=found))(inputs)
    else:
        found = run_graph(graph, weights, inputs)
    expected = json.loads(LOSS_RECORD.read_text())[name]
    assert task.numbered == numbered
    assert found[LOSS] == pytest.approx(expected["loss"], rel=1e-5)
    np.testing.assert_allclose(found["gradient"].ravel(), expected["gradient"], atol=1e-6)


@pytest.mark.parametrize(
    ("body", "labels"),
    [("input vector(4); dense(1000)", (5,)), ("input tensor(2, 4, 3); conv(1000, 1)", (5, 4, 3))],
)
def test_class_numbers_never_become_one_hot(body, labels):
    program, targets = network(body).program, np.full(labels, 999.0)  # as a table holds them
    task = task_for(program, targets)
    encoded = task.encoded(targets)
    assert (encoded.dtype, encoded.size) == (np.int64, targets.size)
    graph = training_graph(program, task.objective).graph
    assert graph.inputs[TARGET].type.dtype is DType.INT64
    wide = [node.op.name for node in graph.nodes if node.batched and node.shape[0] == 1000]
    assert wide[1:] == ["log_softmax", "exp", "mul", "scatter_add"]


def test_another_loss_compares_with_one_for_the_right_class_and_else_zero():
    program, targets = network("input vector(3); identity").program, np.array([2, 0])
    task, scores = task_for(program, targets, "squared_error"), np.array([[1, 2, 3], [0, 0, 0]])
    inputs = {SCORES: scores, TARGET: task.encoded(targets)}
    loss = run_graph(task.objective.loss_graph(), {}, inputs)[LOSS]
    assert loss == pytest.approx((1 + 4 + 4 + 1) / 6)
