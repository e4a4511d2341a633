"""Seeded random networks on batches of mixed lengths: every path, and each sample alone."""

from functools import cache

import numpy as np
import pytest

import dlfc
from support.networks import assert_agree, exported, lively_weights, run_onnx
from support.random_sequences import as_onnx_inputs, random_samples, random_sequence_source

SEEDS = range(60)
SAMPLES = 4


@cache
def case(seed):
    """The expected results are ONNX Runtime's, for the graph as it was written."""
    source = random_sequence_source(seed)
    net = dlfc.parse(source)
    plain = net.compile(lively_weights(net, seed), optimize=False)
    samples = random_samples(net.program, SAMPLES, seed)
    expected = run_onnx(exported(plain), as_onnx_inputs(net.program, samples, seed))
    return source, net, plain, samples, expected


@pytest.mark.parametrize("seed", SEEDS)
def test_all_paths_agree(seed):
    source, net, plain, samples, expected = case(seed)
    scheduled = net.compile(plain.weights)
    assert_agree(plain.outputs(samples), expected, source)
    assert_agree(scheduled.outputs(samples), expected, source)
    with_other_padding = as_onnx_inputs(net.program, samples, seed + 1)
    assert_agree(run_onnx(exported(scheduled), with_other_padding, optimize=True), expected, source)
    engine = net.compile(plain.weights, backend="onnxruntime")
    assert_agree(engine.outputs(samples), expected, source)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sample_in_a_batch_is_itself_alone_and_then_zeros(seed):
    source, net, plain, samples, expected = case(seed)
    export, batch = exported(net.compile(plain.weights)), plain.outputs(samples)
    alone = {name: np.zeros_like(result) for name, result in expected.items()}
    for row in range(SAMPLES):
        one = {name: each[row : row + 1] for name, each in samples.items()}
        unpadded = run_onnx(export, as_onnx_inputs(net.program, one))
        for name, (result,) in unpadded.items():
            alone[name][row, : len(result)] = result
            assert not expected[name][row, len(result) :].any(), source
            assert not batch[name][row, len(result) :].any(), source
    assert_agree(expected, alone, source)
    assert_agree(batch, alone, source)


def test_the_networks_cover_what_they_should():
    programs = [case(seed)[1].program for seed in SEEDS]
    kinds = {layer.kind for program in programs for layer in program.layers.values()}
    assert kinds >= {"attend", "rotary", "rnn", "gru", "lstm", "conv", "maxpool", "avgpool"}
    assert kinds >= {"unembed", "take", "positions", "global_maxpool", "sequence", "batchnorm"}
    assert {len(program.variable_inputs) for program in programs} == {0, 1, 2}
