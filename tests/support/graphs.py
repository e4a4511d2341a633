"""Graphs built by hand, for what the language cannot say yet, and ways to check one."""

import numpy as np

from dlfc.compiler import ops
from dlfc.compiler.autodiff import LOSS
from dlfc.compiler.autodiff.backward import backward
from dlfc.compiler.ir import Builder, DType, Graph, Origin, TensorType
from dlfc.compiler.ir.graph import verify
from dlfc.compiler.passes.rewriter import Rewriter
from dlfc.compiler.passes.terms import Term
from dlfc.runtime.backends.plain import run_graph

STEP = 1e-6
BACKWARD_ONLY = {
    *(ops.PassBetween, ops.Equal, ops.NormalCdf, ops.Power),
    *(ops.DenseWeightGradient, ops.ConvWeightGradient, ops.EmbeddingGradient),
    *(ops.RecurrentGradient, ops.BorderPadGradient),
    *(ops.MaxPoolGradient, ops.AvgPoolGradient, ops.UpsampleGradient, ops.TakeGradient),
}


def formula_graph(formula, x=(3, 4), feature_axis=0):
    """The graph of `formula(x)`. Its nodes claim to come from a layer named `it`."""
    builder = Builder(Origin(("it",)))
    source = builder.emit(ops.Input("input", TensorType(x, feature_axis=feature_axis)))
    y = formula(Term(builder, source)).node
    inputs = {node.op.key: node for node in builder.nodes if isinstance(node.op, ops.Input)}
    graph = Graph(tuple(builder.nodes), inputs, {"output": y})
    verify(graph, "the test")
    return graph


def weight(x, name, *shape):
    return Term(x.builder, x.builder.emit(ops.Weight(name, shape)))


def indices(x, axis, count):
    """An input of `count` indices into an axis of x. Its name says the size of that axis."""
    kind = x.node.type.resized(axis, count)
    kind = TensorType(kind.shape, dtype=DType.INT64, feature_axis=kind.feature_axis)
    return Term(x.builder, x.builder.emit(ops.Input(f"below {x.shape[axis]}", kind)))


def random_values(graph, batch):
    """For every input and weight, by name."""
    generator, values = np.random.default_rng(0), {}
    for name, x in graph.inputs.items():
        if x.type.dtype is DType.INT64:
            values[name] = generator.integers(int(name.split()[-1]), size=(batch, *x.shape))
        else:
            values[name] = generator.normal(size=(batch, *x.shape))
    for node in graph.nodes:
        if isinstance(node.op, ops.Weight):
            values[node.op.key] = generator.uniform(
                0.5 if "var" in node.op.key else -1, 1, node.shape
            )
    return values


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
    """Central finite differences in float64. `outputs` names each checked value's gradient."""
    analytic = run_graph(graph, values, values, np.float64)
    forward = Graph(tuple(graph.needed_for([graph.outputs[LOSS]])), {}, {LOSS: graph.outputs[LOSS]})
    for name, output in outputs.items():
        array, numeric = values[name], np.zeros(values[name].shape)
        for index in np.ndindex(array.shape):
            middle, losses = array[index], []
            for array[index] in (middle + STEP, middle - STEP):
                losses.append(run_graph(forward, values, values, np.float64)[LOSS])
            array[index], numeric[index] = middle, (losses[0] - losses[1]) / (2 * STEP)
        assert analytic[output].shape == numeric.shape, name
        np.testing.assert_allclose(analytic[output], numeric, rtol=1e-6, atol=1e-7, err_msg=name)


def assert_gradients_are_right(graph, batch=3):
    graph = differentiated(graph)
    outputs = {name: name for name in graph.outputs if name != LOSS}
    assert_matches_differences(graph, outputs, random_values(graph, batch))
