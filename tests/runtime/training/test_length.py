"""How long training goes on when the user does not say."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import dlfc
from dlfc.runtime.training.length import length_of
from dlfc.runtime.training.settings import Settings
from support.command_line import dlfc_command
from support.networks import EXAMPLES, network

IRIS = EXAMPLES / "iris.dl"
GENERATOR = np.random.default_rng(0)
X = GENERATOR.normal(size=(400, 4))
NOISY_LABELS = (X[:, :3] + GENERATOR.normal(size=(400, 3))).argmax(axis=1)
NORMALIZED = "input vector(4); dense(64) -> batchnorm -> relu -> dropout(0.1) -> dense(3)"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fit(output, **options):
    model = network(NORMALIZED).compile()
    return model.fit(X, NOISY_LABELS, validation=0.1, lr=0.01, output=output, **options)


def same_files(first, second):
    return Path(first).read_bytes() == Path(second).read_bytes()


def test_iris_is_learned_with_the_defaults_and_in_few_lines():
    result = dlfc_command("train", IRIS, "--data", "iris", "-o", "w.safetensors")
    assert "until the validation loss has not improved for 250 epochs" in result.stderr
    lines = [line for line in result.stderr.splitlines() if line.startswith("epoch")]
    assert 3 <= len(lines) <= 21
    assert dlfc.load(IRIS).compile("w.safetensors").evaluate(dlfc.Data("iris")).accuracy >= 0.93


def test_a_small_set_stops_by_itself_and_keeps_its_best_epoch():
    model, validation = network(NORMALIZED).compile(), (X[300:], NOISY_LABELS[300:])
    history = model.fit(X[:300], NOISY_LABELS[:300], validation=validation, lr=0.01)
    assert history.best_epoch == np.argmin(history["val_loss"]) + 1
    assert history["step"][-1] - history["step"][history.best_epoch - 1] == 500
    assert model.evaluate(*validation).loss == pytest.approx(min(history["val_loss"]), rel=1e-5)


def test_a_few_odd_validation_samples_do_not_keep_an_untrained_network():
    model, labels = network("input vector(4); dense(2)").compile(), (X[:, 0] > 0) * 1
    history = model.fit(X, labels, validation=(X[:5], 1 - labels[:5]), lr=0.05)
    assert np.argmin(history["val_loss"]) == 0
    assert model.evaluate(X, labels).accuracy > 0.95


@pytest.mark.parametrize(
    ("example", "samples", "validation", "settings", "epochs", "patience"),
    [
        ("iris", 108, 12, {}, 1000, 250),
        ("iris", 40, 0, {}, 500, None),
        ("iris", 1280, 0, {}, 100, None),
        ("iris", 108, 12, {"schedule": "cosine"}, 500, None),
        ("iris", 108, 12, {"patience": 3}, 1000, 3),
        ("iris", 108, 12, {"epochs": 7}, 7, None),
        ("iris", 108, 12, {"steps": 5000}, 2500, None),
        ("iris", 108, 12, {"epochs": 7, "steps": 5}, 3, None),
        ("mlp", 54_000, 6_000, {}, 12, 10),
        ("mlp", 60_000, 0, {}, 10, None),
        ("resnet18", 94, 10, {}, 11, 250),
        ("resnet18", 40, 0, {}, 27, None),
    ],
)
def test_the_length(example, samples, validation, settings, epochs, patience):
    macs = dlfc.load(EXAMPLES / f"{example}.dl").program.macs
    length = length_of(Settings(**settings), -(-samples // 64), macs * samples, validation)
    assert (length.epochs, length.patience) == (epochs, patience)
    assert length.best_from_step < length.steps


def test_an_interrupted_run_ends_where_an_unbroken_one_does():
    whole = fit("whole.safetensors")

    def interrupt(step, loss):
        if step == whole["step"][-1] - 100:  # after the best epoch, while it is waiting
            raise KeyboardInterrupt

    model = network(NORMALIZED).compile()
    session = model.training(X, NOISY_LABELS, validation=0.1, lr=0.01, output="w.safetensors")
    with pytest.raises(KeyboardInterrupt):
        session.run(interrupt)
    assert fit("w.safetensors", resume=True) == whole
    assert same_files("w.safetensors", "whole.safetensors")


def test_resuming_with_more_epochs_ends_the_early_stopping():
    epochs = len(fit("w.safetensors")["epoch"]) + 2
    assert fit("w.safetensors", resume=True, epochs=epochs).best_epoch is None
    fit("whole.safetensors", epochs=epochs)
    assert same_files("w.safetensors", "whole.safetensors")


def test_a_run_of_the_first_version_keeps_the_defaults_of_that_time():
    fit("w.safetensors", epochs=4, statistics="moving")
    with safe_open("w.safetensors.resume", "numpy") as file:
        metadata = file.metadata()
    run = json.loads(metadata["dlfc.run"])
    run["options"]["epochs"] = None  # as 0.1.0 left a run that was interrupted after four epochs
    del run["options"]["statistics"]
    tensors = {name: array.copy() for name, array in load_file("w.safetensors.resume").items()}
    save_file(tensors, "w.safetensors.resume", metadata | {"dlfc.run": json.dumps(run)})
    fit("w.safetensors", resume=True)
    fit("whole.safetensors", epochs=10, statistics="moving")
    assert same_files("w.safetensors", "whole.safetensors")
