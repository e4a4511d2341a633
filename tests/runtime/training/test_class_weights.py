"""`--class-weights balanced`, against scikit-learn's weights and PyTorch's weighted losses."""

import json

import numpy as np
import pytest
from sklearn.metrics import log_loss
from sklearn.utils.class_weight import compute_class_weight

import dlfc
from recorded import record_training as peer
from support.command_line import dlfc_command
from support.networks import network

GENERATOR = np.random.default_rng(0)
ILL = (np.arange(3000) % 50 == 0) * 1
X = GENERATOR.normal(size=(3000, 2)) + ILL[:, np.newaxis]


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("name", peer.WEIGHTED_CASES)
def test_the_loss_and_its_gradient_are_pytorchs(name, optimize):
    layers, targets = peer.WEIGHTED_CASES[name]
    net = network(f"input tensor(2, 6, 6); flatten -> head: {layers}")
    start = {name: peer.start(name, weight.shape) for name, weight in net.program.weights.items()}
    model = net.compile(start, optimize=optimize)
    history = model.fit(
        peer.inputs(), targets, steps=1, optimizer="sgd", lr=1, class_weights="balanced"
    )
    expected = json.loads(peer.WEIGHTED_RECORD.read_text())[name]
    assert history["loss"] == pytest.approx([expected["loss"]], rel=1e-5)
    step = start["head.bias"] - model.weights["head.bias"]
    np.testing.assert_allclose(step, expected["gradient"], atol=1e-5)


@pytest.mark.parametrize(
    ("ending", "classes"),
    [("conv(3, 1) -> softmax", 3), ("conv(3, 1) -> sigmoid", 3), ("conv(1, 1) -> sigmoid", 2)],
)
def test_the_weights_follow_the_channels_into_a_convolutions_layout(ending, classes):
    net = network(f"input tensor(2, 6, 6); conv(16, 3, padding=1) -> relu -> {ending}")
    labels = np.arange(180).reshape(5, 6, 6) % 7 % classes
    plain, scheduled = (net.compile(optimize=optimize) for optimize in (False, True))
    for model in (plain, scheduled):
        model.fit(peer.inputs(), labels, steps=2, optimizer="sgd", lr=1, class_weights="balanced")
    for name, array in plain.weights.items():
        np.testing.assert_allclose(scheduled.weights[name], array, atol=1e-5)


def test_validation_has_the_weights_of_training_and_evaluation_has_none():
    """The validation samples are sorted, have other shares of the classes, and fill two batches."""
    model, labels = network("input vector(2); dense(2) -> softmax").compile(), np.arange(1500) > 999
    history = model.fit(X, ILL, epochs=1, class_weights="balanced", validation=(X[:1500], labels))
    weights = compute_class_weight("balanced", classes=np.arange(2), y=ILL)[labels * 1]
    total = log_loss(labels, model(X[:1500]), sample_weight=weights, normalize=False)
    assert history["val_loss"] == pytest.approx([total / 1500], rel=1e-4)
    assert model.evaluate(X, ILL).loss == pytest.approx(log_loss(ILL, model(X)), rel=1e-4)


@pytest.mark.parametrize("ending", ["dense(1) -> sigmoid", "dense(2) -> softmax"])
def test_a_rare_class_is_found_even_in_batches_that_mostly_lack_it(ending):
    def recalls(**options):
        model = network(f"input vector(2); {ending}").compile()
        model.fit(X, ILL, epochs=4, batch_size=8, lr=0.01, **options)
        confusion = model.evaluate(X, ILL).confusion
        return confusion.diagonal() / confusion.sum(axis=1)

    assert recalls()[1] < 0.1
    assert recalls(class_weights="balanced").min() > 0.65  # the best rule finds 76% of each


def test_the_command_counts_only_training_samples_and_resumes_exactly(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.dl").write_text("network Net { input vector(2); dense(1) -> sigmoid }")
    np.savez("ill.npz", x_train=X, y_train=ILL, x_test=X[:99], y_test=1 - ILL[:99])

    def train(output, *more):
        return dlfc_command("train", "net.dl", "--data", "ill.npz", "-o", output, *more).stderr

    options = ("--class-weights", "balanced", "--validation", 0)
    assert "from 0.51 to 25" in train("whole.safetensors", *options, "--epochs", 2)
    train("w.safetensors", *options, "--epochs", 1)
    train("w.safetensors", "--resume", "--epochs", 2)
    resumed, whole = (tmp_path / name for name in ("w.safetensors", "whole.safetensors"))
    assert resumed.read_bytes() == whole.read_bytes()


def test_classes_that_one_of_the_splits_lacks(caplog):
    model = network("input vector(2); dense(3)").compile()
    history = model.fit(X, ILL, epochs=1, class_weights="balanced", validation=(X[:2], [0, 2]))
    assert np.isfinite(history["val_loss"]).all()
    assert "validation has no sample of 1 class" in caplog.text


@pytest.mark.parametrize(
    ("ending", "targets", "weights", "words"),
    [
        ("dense(1)", X[:, 0], "balanced", "need classes"),
        ("dense(2) -> sigmoid", X > 0, "balanced", "its own yes or no"),
        ("dense(2)", ILL, np.array([1, 50]), "must be `balanced`"),
    ],
)
def test_mistakes(ending, targets, weights, words):
    with pytest.raises(dlfc.Error, match=words):
        network(f"input vector(2); {ending}").compile().fit(X, targets, class_weights=weights)
