"""Every layer on sequences of mixed lengths, and its gradients, against what PyTorch gave."""

import json

import numpy as np
import pytest

from recorded.record_sequences import RECORD, weight
from support.networks import assert_agree, exported, run_onnx, sequence_case
from support.random_sequences import as_onnx_inputs

CASES = json.loads(RECORD.read_text())
every_case = pytest.mark.parametrize("case", CASES, ids=[case["step"] for case in CASES])


def models(case):
    net = sequence_case(case)
    weights = {name: weight(each.shape, name) for name, each in net.program.weights.items()}
    return [net.compile(weights, optimize=optimize) for optimize in (False, True)]


def padded_result(case):
    labels = case["labels"]
    if isinstance(labels[0], int):
        return np.reshape(case["y"], (len(labels), -1))
    lengths = np.array([len(sample) for sample in labels])
    is_real = np.arange(lengths.max()) < lengths[:, np.newaxis]
    steps = np.reshape(case["y"], (lengths.sum(), -1))
    result = np.zeros((*is_real.shape, steps.shape[1]))
    result[is_real] = steps
    return result


@every_case
def test_result(case):
    samples, expected = {"input": case["tokens"]}, {"output": padded_result(case)}
    for model in models(case):
        assert_agree(model.outputs(samples), expected)
        inputs = as_onnx_inputs(model.program, samples)
        assert_agree(run_onnx(exported(model), inputs, model.optimize), expected)


@every_case
def test_gradients(case):
    # One scale for all, since some gradients are 0 but for rounding, as that of a key's bias is.
    largest = max(np.abs(each).max() for each in case["gradients"].values())
    for model in models(case):
        loss, gradients = model.gradients(case["tokens"], case["labels"], loss="cross_entropy")
        assert loss == pytest.approx(case["loss"], rel=1e-5)
        assert set(gradients) == set(case["gradients"])
        for name, expected in case["gradients"].items():
            found = gradients[name].ravel()
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * largest, err_msg=name)
