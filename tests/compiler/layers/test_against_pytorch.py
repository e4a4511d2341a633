"""Every layer, on both NumPy paths and in ONNX Runtime, against what PyTorch gave."""

import json

import numpy as np
import pytest

from dlfc.compiler.layers import DEFINITIONS, Role
from recorded import record_sequences
from recorded.record import RECORD, wave
from support.networks import assert_agree, exported, network, run_onnx, sequence_case

CASES = json.loads(RECORD.read_text())


def built(case):
    return network(f"input tensor({', '.join(map(str, case['input']))}); it: {case['step']}")


@pytest.mark.parametrize("case", CASES, ids=[case["step"] for case in CASES])
def test_layer(case):
    net = built(case)
    weights = {name: wave(weight.shape, name) for name, weight in net.program.weights.items()}
    inputs = {"input": wave((2, *case["input"]), "x")}
    expected = {"output": np.reshape(case["y"], case["shape"])}

    assert net.summary().params == case["params"]
    assert list(net.program.outputs["output"].shape) == case["shape"][1:]
    for optimize in (False, True):
        model = net.compile(weights, optimize=optimize)
        assert_agree(model.outputs(inputs), expected)
        assert_agree(run_onnx(exported(model), inputs, optimize), expected)


def test_every_layer_has_a_case():
    on_sequences = json.loads(record_sequences.RECORD.read_text())
    nets = [*map(built, CASES), *map(sequence_case, on_sequences)]
    covered = {layer.kind for net in nets for layer in net.program.layers.values()}
    needed = {d.name for d in DEFINITIONS.values() if d.role in (Role.LAYER, Role.MERGE)}
    assert needed <= covered
