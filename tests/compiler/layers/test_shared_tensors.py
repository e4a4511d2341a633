"""A layer may share some tensors and own others. No built-in one does, so the test defines one."""

import numpy as np
import pytest

from dlfc.compiler import ops
from dlfc.compiler.layers import definition_of
from dlfc.viz.reports.summary.equations import equations
from support.networks import assert_all_paths_agree, lively_weights, network

BODY = "input vector(3); first: dense(3) -> tanh -> second: dense(3)"


@pytest.fixture(autouse=True)
def tied_dense(monkeypatch):
    """Every `dense` after the first uses the first one's matrix, with a bias of its own."""
    usual = definition_of("dense").function

    def dense(ctx, units, bias):
        earlier = ctx.sources[0]
        while earlier.sources and not earlier.weights:
            earlier = earlier.sources[0]
        if ctx.original or not earlier.weights:
            return usual(ctx, units)
        matrix = ctx.shared_weight(earlier.weights[0], (units, ctx.x.shape[-1]))
        return ctx.emit(ops.Dense(), ctx.x, matrix, ctx.weight("bias", (units,), 0.0))

    monkeypatch.setitem(vars(definition_of("dense")), "function", dense)


def test_each_tensor_counts_once():
    net = network(f"{BODY} -> third: reuse(second)")
    layers = [net.program.layers[name] for name in ("first", "second", "third")]
    assert [(each.params, each.shares) for each in layers] == [
        (12, None),
        (3, "first"),
        (0, "first"),
    ]
    assert list(net.program.weights) == ["first.weight", "first.bias", "second.bias"]
    assert net.summary().params == 15
    assert_all_paths_agree(net)


def test_the_equations_name_each_tensor_by_its_owner():
    *_, second, sizes = equations(network(BODY).program)
    assert "W^{(1)} z^{(1)} + b^{(2)}" in second
    assert sizes == r"&\qquad b^{(2)} \in \mathbb{R}^{3}"


def test_a_shared_tensor_gets_the_gradients_of_both_uses():
    net, generator = network(BODY), np.random.default_rng(0)
    weights, (x, t) = lively_weights(net), generator.normal(size=(2, 5, 3))
    w = weights["first.weight"]
    h = np.tanh(x @ w.T + weights["first.bias"])
    dy = 2 * (h @ w.T + weights["second.bias"] - t) / t.size
    expected = dy.T @ h + (dy @ w * (1 - h**2)).T @ x
    for optimize in (False, True):
        _, gradients = net.compile(weights, optimize=optimize).gradients(x, t)
        np.testing.assert_allclose(gradients["first.weight"], expected, atol=1e-5)
