"""Files that were saved in format 1 still open whole."""

import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file
from sklearn.datasets import load_iris

import dlfc
from support.command_line import dlfc_command
from support.networks import ROOT


@pytest.fixture(autouse=True)
def among_the_files(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/recorded/format-1", tmp_path / "copy"))


def test_weights_keep_their_meaning_and_their_names():
    iris, stored = load_iris(), load_file("net.safetensors")
    hidden = iris.data @ stored["hidden.0.dense1.weight"].T + stored["hidden.0.dense1.bias"]
    mean, variance, scale, shift = (
        stored[f"hidden.0.batchnorm1.{role}"]
        for role in ("running_mean", "running_var", "weight", "bias")
    )
    hidden = np.maximum((hidden - mean) / np.sqrt(variance + 1e-5) * scale + shift, 0)
    odds = np.exp(hidden @ stored["dense1.weight"].T + stored["dense1.bias"])

    model = dlfc.load("net.dl").compile("net.safetensors")
    np.testing.assert_allclose(model(iris.data), odds / odds.sum(1, keepdims=True), atol=1e-5)
    assert list(model.classes) == list(iris.target_names)
    assert list(model.columns) == list(iris.feature_names)


def test_a_run_goes_on():
    """It would refuse if the network's fingerprint or the held-out split had changed."""
    arguments = ["net.dl", "--data", "iris", "-o", "net.safetensors", "--resume", "--epochs", 6]
    assert "no --clip-norm" in dlfc_command("train", *arguments, "--clip-norm", 1, status=1).stderr
    assert "going on from step 10" in dlfc_command("train", *arguments).stderr
