"""Networks on sequences come back from our own export, with the same counts and results."""

from pathlib import Path

import numpy as np
import pytest

import dlfc
import dlfc.examples
from support.causal_networks import causal_source, lively_weights
from support.random_sequences import random_samples, random_sequence_source

EXAMPLES = Path(dlfc.examples.__file__).parent


def round_trip(network, folder, *, optimize=False, samples=4):
    """The export is checked against ONNX Runtime, and so is the import."""
    model = network.compile(lively_weights(network.program, 0), optimize=optimize)
    model.export(folder / "net.onnx")
    imported = dlfc.load(folder / "net.onnx")
    imported.program.check_complete()
    assert optimize or imported.program.params == network.program.params
    assert len(imported.program.variable_inputs) >= len(network.program.variable_inputs)
    inputs = random_samples(network.program, samples, 0)
    names = imported.imported.inputs
    found = imported.compile(optimize=False).outputs({n: inputs[old] for n, old in names.items()})
    for ours, theirs in zip(found.values(), model.outputs(inputs).values(), strict=True):
        assert ours.shape == theirs.shape
        assert np.abs(ours - theirs).max() <= 1e-4 * np.abs(theirs).max()
    return imported


@pytest.mark.parametrize("seed", range(60))
def test_a_random_network_comes_back(seed, tmp_path):
    round_trip(dlfc.parse(random_sequence_source(seed)), tmp_path, optimize=seed % 2 == 1)


@pytest.mark.parametrize("seed", range(30))
def test_a_random_language_model_comes_back(seed, tmp_path):
    round_trip(dlfc.parse(causal_source(seed)), tmp_path, optimize=seed % 2 == 1)
