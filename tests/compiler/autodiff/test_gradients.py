"""Every gradient rule against central finite differences, in float64."""

import json

import numpy as np
import pytest

from dlfc.compiler import ops
from dlfc.compiler.autodiff import LOSS, TARGET, objective_for, training_graph
from dlfc.compiler.autodiff.backward import backward
from dlfc.compiler.autodiff.rules import RULES
from dlfc.compiler.autodiff.terms import Term
from dlfc.compiler.autodiff.training_mode import training_mode
from dlfc.compiler.ir import Builder, Graph, Origin, TensorType
from dlfc.compiler.ir.graph import verify
from dlfc.compiler.passes.rewriter import Rewriter
from dlfc.runtime.backends.plain import run_graph
from recorded.record import RECORD
from support.networks import lively_weights, network

BATCH, STEP = 3, 1e-6
LAYERS = [
    *((case["input"], case["step"]) for case in json.loads(RECORD.read_text())),
    ([2, 7, 6], "conv(3, 2, stride=3)"),
    ([2, 3, 3], "conv_transpose(2, 2, dilation=3, output_padding=2)"),
    ([3, 4], "{ rescale(4) -> add(leaky_relu(-0.5), elu(-2)) }"),
    ([4], "{ a: dense(4) -> tanh -> b: reuse(a); mul(b, input) }"),
    ([2, 3], "{ a: batchnorm -> tanh -> reuse(a) }"),
]
FORMULAS = {
    "sqrt and div": lambda x: x / (x * x + 1).apply(ops.Sqrt()),
    "sub": lambda x: x.apply(ops.Softplus()) - x * x,
    "sum": lambda x: x * x.apply(ops.Sum((0,))),
    "batch sum": lambda x: x * x.apply(ops.BatchSum(0)).for_channels_of(x),
    "batch sum of products": lambda x: x * x.apply(ops.BatchSum(1), x.apply(ops.Tanh())),
}


def layer_graph(shape, step, training):
    program = network(f"input tensor({', '.join(map(str, shape))}); it: {step}").program
    return training_mode(program.graph, program.weights).graph if training else program.graph


def formula_graph(formula):
    builder = Builder()
    builder.origin = Origin(("formula",))
    x = builder.emit(ops.Input("input", TensorType((3, 4))))
    y = formula(Term(builder, x)).node
    return Graph(tuple(builder.nodes), {"input": x}, {"output": y})


def differentiated(graph):
    """Σ output·direction, with its gradient for the input and every parameter."""
    rewriter = Rewriter(graph)
    y = rewriter.apply(lambda node: None)["output"]
    loss = rewriter.emit(ops.BatchSum(), y, rewriter.emit(ops.Input("direction", y.type)))
    sources = [
        node
        for node in graph.nodes
        if node is graph.inputs["input"]
        or (isinstance(node.op, ops.Weight) and "running" not in node.op.key)
    ]
    gradients = backward(rewriter, loss, sources)
    result = rewriter.finish({LOSS: loss, **{node.op.key: gradients[node] for node in sources}})
    verify(result, "the test")
    return result


def assert_matches_differences(graph, outputs, values):
    """`outputs` names the gradient of each value that is checked."""
    analytic = run_graph(graph, values, values, np.float64)
    forward = Graph(tuple(graph.needed_for([graph.outputs[LOSS]])), {}, {LOSS: graph.outputs[LOSS]})
    for name, output in outputs.items():
        array, numeric = values[name], np.zeros(values[name].shape)
        for index in np.ndindex(array.shape):
            middle, losses = array[index], []
            for array[index] in (middle + STEP, middle - STEP):
                losses.append(run_graph(forward, values, values, np.float64)[LOSS])
            array[index], numeric[index] = middle, (losses[0] - losses[1]) / (2 * STEP)
        np.testing.assert_allclose(analytic[output], numeric, rtol=1e-6, atol=1e-7, err_msg=name)


def check(graph):
    graph, generator = differentiated(graph), np.random.default_rng(0)
    values = {n: generator.normal(size=(BATCH, *x.shape)) for n, x in graph.inputs.items()}
    for node in graph.nodes:
        if isinstance(node.op, ops.Weight):
            low = 0.5 if "var" in node.op.key else -1
            values[node.op.key] = generator.uniform(low, 1, node.shape)
    assert_matches_differences(graph, {n: n for n in graph.outputs if n != LOSS}, values)


@pytest.mark.parametrize(("shape", "step"), LAYERS, ids=[step for _, step in LAYERS])
def test_layer(shape, step):
    check(layer_graph(shape, step, training=False))
    if "batchnorm" in step or "dropout" in step:
        check(layer_graph(shape, step, training=True))


@pytest.mark.parametrize("name", FORMULAS)
def test_formula(name):
    check(formula_graph(FORMULAS[name]))


def test_every_rule_is_checked():
    graphs = [
        *(layer_graph(*case, training) for case in LAYERS for training in (False, True)),
        *map(formula_graph, FORMULAS.values()),
    ]
    assert {type(node.op) for graph in graphs for node in graph.nodes} >= set(RULES.functions)


@pytest.mark.parametrize(
    ("ending", "loss"),
    [
        ("softmax(axis=1)", "cross_entropy"),
        ("sigmoid", "binary_cross_entropy"),
        ("sigmoid", "squared_error"),
    ],
)
def test_loss(ending, loss):
    net = network(f"input tensor(2, 3); dense(4) -> {ending}")
    step, generator = (
        training_graph(net.program, objective_for(net.program, loss)),
        np.random.default_rng(0),
    )
    values = {
        "input": generator.normal(size=(BATCH, 2, 3)),
        TARGET: generator.random((BATCH, 2, 4)),
    }
    values |= {name: np.array(array, np.float64) for name, array in lively_weights(net).items()}
    assert_matches_differences(step.graph, step.gradients, values)


def test_nothing_is_differentiated_before_the_first_trained_weight():
    program = network(
        "input vector(4); a: dense(4) -> relu -> b: dense(4) -> tanh -> dense(2)"
    ).program
    step = training_graph(program, objective_for(program, "squared_error"), {"a.weight", "a.bias"})
    origins = {node.origin for node in step.graph.nodes if node.origin.phase == "backward"}
    assert {origin.layers[0] for origin in origins} & set(program.layers) == {
        "dense1",
        "tanh1",
        "b",
    }
