"""Each scheduled kernel on every cut of its work, which the cost model alone would not reach."""

from dataclasses import replace

import numpy as np
import pytest

from dlfc.compiler.ir.facts import Algorithm
from dlfc.compiler.ops import WindowAxis
from dlfc.compiler.schedule import choice, scheduler
from dlfc.compiler.schedule.plan import Kernel, Target
from dlfc.compiler.schedule.winograd import transforms
from dlfc.runtime.backends.constants import Constants
from dlfc.runtime.backends.plain import run_graph
from dlfc.runtime.backends.scheduled import Executor
from support.networks import assert_agree, lively_weights, network, random_inputs

WINOGRAD = Algorithm.WINOGRAD
CASES = [
    *[("8, 13, 11", "conv(128, 3, padding=1)", Kernel(WINOGRAD, (m, m))) for m in (2, 3, 4, 5)],
    ("8, 9, 12", "conv(128, 5x3, padding=[[7, 0], [0, 6]])", Kernel(WINOGRAD, (3, 5))),
    ("8, 9, 8", "conv(128, 1x3, padding=1)", Kernel(WINOGRAD, (1, 4))),
    ("8, 2, 1", "conv(128, 3, padding=1)", Kernel(WINOGRAD, (4, 4))),
    ("8, 30", "conv(128, 3)", Kernel(WINOGRAD, (4,))),
    *[("8, 13, 11", "conv(128, 3, padding=1)", Kernel(WINOGRAD, (m,))) for m in (2, 6)],
    ("8, 9, 12", "conv(128, 5x4, padding=[[7, 0], [0, 6]])", Kernel(WINOGRAD, (4,))),
    ("8, 9, 1", "conv(128, 3x1, padding=[1, 2])", Kernel(WINOGRAD, (4, 1))),
    ("32, 9, 7", "conv(128, 3, padding=1, groups=4)", Kernel(WINOGRAD, (4, 4))),
    ("32, 30", "conv(128, 3, groups=2)", Kernel(WINOGRAD, (4,))),
    ("128, 9, 7", "conv(128, 5, padding=[2, 3], groups=128)", Kernel(WINOGRAD, (4,))),
    ("128, 9, 7", "conv(128, 7x2, padding=1, groups=128)", Kernel(WINOGRAD, (2,))),
    *[
        ("128, 9, 7", f"conv(128, {window}, groups=128)", Kernel(WINOGRAD, tile))
        for window in ("3, padding=1", "7x5, padding=[3, 6]", "5, padding=[[2, 1], [0, 2]]")
        for tile in ((3, 3), (9, 7), (8, 16))
    ],
    ("128, 11, 6", "conv(128, 3, stride=2, padding=4, dilation=[2, 1])", Kernel(Algorithm.IM2COL)),
    ("8, 11, 6", "conv(128, 1)", Kernel(Algorithm.GEMM)),
    ("8, 11, 6", "conv(8, 3, groups=8, stride=[2, 1], padding=2)", Kernel(Algorithm.DEPTHWISE)),
    ("8, 5, 6", "conv_transpose(4, 2, stride=3, padding=1, dilation=2)", Kernel(Algorithm.SCATTER)),
    ("8, 5, 6", "conv_transpose(4, 2, stride=2)", Kernel(Algorithm.SCATTER)),
    (
        "8, 11, 6",
        "avgpool(3, 2, padding=1, ceil=true, count_padding=false)",
        Kernel(Algorithm.DIRECT),
    ),
]
ENDINGS = ["identity", "maxpool(3, 2, padding=1) -> relu", "add(silu, tanh) -> batchnorm"]


@pytest.mark.parametrize("band", [1, 3, 4])
@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize(("shape", "step", "kernel"), CASES, ids=[f"{c[1]} {c[2]}" for c in CASES])
def test_pieces_shared_among_threads(monkeypatch, shape, step, kernel, ending, band):
    net = network(f"input tensor({shape}); it: {step}; {ending}")
    chosen = choice.choose

    def forced(work, *arguments):
        usual = chosen(work, *arguments)
        if work.op != net.program.layers["it"].result.op:
            return replace(usual, band=band)
        part = min(64, work.channels) if getattr(work.op, "groups", 1) == 1 else work.channels
        return replace(usual, kernel=kernel, band=band, part=part)

    monkeypatch.setattr(choice, "choose", forced)
    monkeypatch.setattr(
        scheduler, "modes", lambda batch, target: [scheduler.Mode(batch, split=True)]
    )
    plain = net.compile(lively_weights(net), optimize=False)
    executor = Executor(net.program.graph, Constants(plain.weights), Target(2, band != 3))
    inputs = random_inputs(net, batch=2)
    assert_agree(executor(inputs), plain.outputs(inputs))
    assert kernel in [step.kernel for step in executor.schedule(2).steps]


@pytest.mark.parametrize("padding", [0, 1, 4])
@pytest.mark.parametrize("taps", range(1, 10))
def test_the_winograd_matrices_compute_a_correlation(taps, padding):
    generator = np.random.default_rng(taps)
    dim = WindowAxis(taps, before=padding, after=padding)
    for outputs in range(1 + 2 * padding, 17):
        size = dim.covered(outputs) - 2 * padding
        to_points, filter_at_points, to_outputs = map(np.array, transforms(outputs, dim, size, 1))
        signal, weights = np.pad(generator.normal(size=size), padding), generator.normal(size=taps)
        result = to_outputs @ ((filter_at_points @ weights) * (to_points @ signal))
        np.testing.assert_allclose(result, np.correlate(signal, weights), atol=1e-12)


def test_the_mean_of_a_long_signal_keeps_its_precision():
    model = network("input tensor(2, 1000000); conv(2, 1) -> global_avgpool").compile(
        {"conv1.weight": np.eye(2)[..., None], "conv1.bias": np.zeros(2)}
    )
    np.testing.assert_allclose(model(np.full((1, 2, 1_000_000), 0.1)), 0.1, rtol=1e-5)


@pytest.mark.parametrize("quick_tanh", [False, True])
@pytest.mark.parametrize("activation", ["silu", "gelu", "gelu(approximate=true)", "sigmoid"])
def test_the_smooth_activations_are_right_from_zero_to_the_largest_float(activation, quick_tanh):
    sizes = np.concatenate([np.linspace(0, 12, 4000), np.geomspace(12, 3e38, 400)])
    x = np.concatenate([sizes, -sizes]).astype(np.float32)[np.newaxis]
    graph = network(f"input vector({x.size}); {activation}").program.graph
    found = Executor(graph, Constants({}), Target(quick_tanh=quick_tanh))({"input": x})["output"]
    expected = run_graph(graph, {}, {"input": x}, np.float64)["output"]
    assert (np.abs(found - expected) <= 3e-7 * np.maximum(np.abs(x), 1)).all()
