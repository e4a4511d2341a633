"""The commands take token ids from files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dlfc
from support.command_line import dlfc_command

IDS = np.random.default_rng(0).integers(0, 6, (300, 5))
W = "w.safetensors"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(ending):
    Path("net.dl").write_text(f"network N {{ input tokens(12, 6); embedding(8) -> {ending} }}")
    return "net.dl"


def test_files_of_different_lengths_give_what_python_gives():
    net = written("gru(4)")
    np.save("one.npy", IDS[0, :2])
    np.savetxt("two.csv", IDS[1:3], "%d", ",")
    expected = dlfc.load(net).compile()([IDS[0, :2], *IDS[1:3]])
    for name in ("y.npy", "y.csv"):
        dlfc_command("run", net, "one.npy", "two.csv", "-o", name)
    np.testing.assert_allclose(np.load("y.npy"), expected, atol=1e-6)
    np.testing.assert_allclose(pd.read_csv("y.csv").iloc[:, 1:], expected.reshape(3, -1), atol=1e-6)


def test_what_run_says_has_each_samples_own_length():
    net = written("positions(learned) -> a: attention(2)")
    np.save("short.npy", IDS[0, :3])
    np.save("long.npy", IDS[1])
    shown = dlfc_command("run", net, "short.npy", "long.npy", "-o", "y.npy")
    assert dlfc_command("run", net, "short.npy").stdout in shown.stdout
    assert "y.npy: 2×5×8" in shown.stderr
    dlfc_command("run", net, "short.npy", "long.npy", "--layer", "a.attend.weights", "-o", "y.npy")
    np.testing.assert_allclose(np.load("y.npy").sum(axis=(1, 2, 3)), [2 * 3, 2 * 5], rtol=1e-5)
    assert "not an image" in dlfc_command("run", net, "long.npy", "-o", "y.png", status=1).stderr


def test_a_forecaster_without_a_last_step_does_not_become_an_autoencoder():
    Path("net.dl").write_text("network N { input sequence(6, 3); gru(4) -> dense(3) }")
    days = np.random.default_rng(0).normal(size=(30, 7, 3))
    np.savez("t.npz", x=days[:, :6], y=days[:, 6])
    refused = dlfc_command("train", "net.dl", "--data", "t.npz", "-o", W, status=1)
    assert "take(last)" in refused.stderr


def test_an_id_outside_the_vocabulary_is_an_error():
    np.save("x.npy", [[1, 2], [3, 6]])
    assert "index 1 has the id 6" in dlfc_command("run", written("relu"), "x.npy", status=1).stderr


@pytest.mark.parametrize("kind", ["a class for each step", "a table"])
def test_train_and_eval(kind):
    if kind == "a table":  # whose ids must not be standardized
        net, data = written("lstm(8, final=true) -> dense(6)"), ("t.csv", "--target", "y")
        pd.DataFrame(IDS).add_prefix("t").assign(y=IDS[:, -1]).to_csv("t.csv", index=False)
    else:
        net, data = written("conv(6, 2, padding=causal)"), ("t.npz",)
        np.savez("t.npz", x=IDS, y=np.pad(IDS, ((0, 0), (1, 0)), "edge")[:, :-1])
    dlfc_command("train", net, "--data", *data, "-o", W, "--epochs", 25, "--lr", 0.03)
    shown = dlfc_command("eval", net, "--data", *data, "--weights", W, "--format", "json")
    assert json.loads(shown.stdout)["accuracy"] > 0.8
