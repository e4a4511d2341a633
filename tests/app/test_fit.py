"""`model.fit`, `model.gradients` and `model.evaluate`."""

import json

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, log_loss

import dlfc
from recorded import record_training as peer
from support.networks import EXAMPLES, network

GENERATOR = np.random.default_rng(0)
X = GENERATOR.normal(size=(90, 4))
LABELS = X[:, :3].argmax(axis=1)
NOISY = "input vector(4); dense(16) -> batchnorm -> relu -> dropout(0.2) -> dense(3) -> softmax"


def same(first, second):
    return all(np.array_equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("name", peer.CASES)
def test_training_follows_pytorch(name, optimize):
    ending, settings = peer.CASES[name]
    expected = json.loads(peer.TRAINING_RECORD.read_text())[name]
    net = network(f"{peer.BODY} -> {ending}")
    start = {name: peer.start(name, weight.shape) for name, weight in net.program.weights.items()}
    model = net.compile(start, optimize=optimize)
    history = model.fit(
        peer.inputs(), peer.LABELS, epochs=peer.STEPS, statistics="moving", **settings
    )
    np.testing.assert_allclose(history["loss"], expected["loss"], rtol=1e-4)
    for key, values in expected["weights"].items():
        np.testing.assert_allclose(model.weights[key].ravel(), values, atol=1e-4, err_msg=key)


def test_a_step_of_gradient_descent_is_the_textbooks():
    model = network("input vector(4); dense(1)").compile()
    w, b, y = model.weights["dense1.weight"], model.weights["dense1.bias"], X @ [1, 2, 3, 4] + 5
    error = X @ w[0] + b - y
    model.fit(X, y, steps=1, batch_size="full", optimizer="sgd", lr=0.1, bias_lr=0.01)
    np.testing.assert_allclose(model.weights["dense1.weight"], w - 0.1 * 2 * error @ X / 90, 1e-5)
    np.testing.assert_allclose(model.weights["dense1.bias"], b - 0.01 * 2 * error.mean(), 1e-5)


def test_clipping_shortens_a_gradient_whose_square_overflows():
    model = network("input vector(2); dense(1, bias=false)").compile({"dense1.weight": [[0, 0]]})
    history = model.fit([[3e15, 4e15]], [1e10], steps=1, optimizer="sgd", lr=1, clip_norm=1e-3)
    assert history["gradient_norm"] == pytest.approx([1e26])
    np.testing.assert_allclose(model.weights["dense1.weight"], [[6e-4, 8e-4]], rtol=1e-5)


def test_weight_decay_spares_the_biases_of_a_network_that_is_updated_in_parts():
    net = network("input vector(600); dense(600) -> rescale(1e-30) -> dense(1)")
    start = {name: np.ones(weight.shape) for name, weight in net.program.weights.items()}
    model = net.compile(start, threads=2)
    model.fit(np.zeros((2, 600)), [1.5, 0.5], steps=1, optimizer="adamw", lr=0.1, weight_decay=2)
    np.testing.assert_allclose(model.weights["dense1.weight"], 0.8, rtol=1e-6)
    np.testing.assert_allclose(model.weights["dense1.bias"], 1, rtol=1e-6)


def test_it_stops_at_the_tolerance_with_the_least_squares_solution():
    model, y = network("input vector(4); dense(1, bias=false)").compile(), np.sin(X).sum(axis=1)
    history = model.fit(
        X, y, steps=9999, batch_size="full", optimizer="sgd", lr=0.2, tolerance=1e-5
    )
    assert history["gradient_norm"][-1] < 1e-5 <= history["gradient_norm"][-2]
    np.testing.assert_allclose(
        model.weights["dense1.weight"][0], np.linalg.lstsq(X, y)[0], atol=1e-4
    )


def test_gradients_change_nothing_and_cover_every_parameter():
    model = network(NOISY.replace("softmax", "y: softmax; dense(2); output y")).compile()
    before = dict(model.weights)
    (loss, first), (again, second) = (model.gradients(X, LABELS) for _ in range(2))
    assert loss == again and same(first, second) and same(before, model.weights)
    assert list(first) == [name for name in before if "running" not in name]
    assert first["dense1.weight"].any() and not first["dense3.weight"].any()


@pytest.mark.parametrize(
    ("units", "endings", "loss"),
    [(3, ["softmax", "log_softmax"], "cross_entropy"), (1, ["sigmoid"], "binary_cross_entropy")],
)
def test_a_loss_is_computed_from_the_logits(units, endings, loss):
    """These logits are so large that the probabilities round to 0 and 1."""
    results = [
        network(f"input vector(4); dense({units}) -> rescale(500) -> {ending}")
        .compile()
        .gradients(X, LABELS % max(units, 2), loss=loss)
        for ending in ("identity", *endings)
    ]
    assert 50 < results[0][0] < 1e4
    assert all(value == results[0][0] and same(each, results[0][1]) for value, each in results)


def test_dropout_drops_its_share_and_scales_up_the_rest():
    model = network("input vector(20000); dropout(0.25) -> dense(1)").compile(
        {"dense1.weight": np.zeros((1, 20000)), "dense1.bias": [0]}
    )
    _, gradients = model.gradients(np.ones((1, 20000)), [-0.5], loss="squared_error")
    values, counts = np.unique(gradients["dense1.weight"], return_counts=True)
    np.testing.assert_allclose(values, [0, 1 / 0.75])
    assert counts[0] / 20000 == pytest.approx(0.25, abs=0.01)


def test_the_same_seed_gives_the_same_weights():
    models = [network(NOISY).compile(seed=seed, threads=2) for seed in (1, 1, 2)]
    before = np.random.get_state()[1].copy()
    for model in models:
        model.fit(X, LABELS, epochs=3, batch_size=16)
    assert same(models[0].weights, models[1].weights)
    assert not same(models[0].weights, models[2].weights)
    assert np.array_equal(before, np.random.get_state()[1])


def test_a_trained_model_runs_and_scores_with_its_new_weights():
    model = network(NOISY).compile()
    untrained, old = model(X), dict(model.weights)
    model.activations(X)
    history = model.fit(
        X[:89], LABELS[:89], epochs=30, batch_size=11, lr=0.01, validation=(X, LABELS)
    )
    y, result = model(X), model.evaluate(X, LABELS)
    np.testing.assert_allclose(model.activations(X)["softmax1"], y, atol=1e-5)
    assert np.array_equal(network(NOISY).compile(old)(X), untrained)
    assert result.accuracy == history["val_accuracy"][-1] == (y.argmax(1) == LABELS).mean() > 0.9
    assert result.loss == pytest.approx(log_loss(LABELS, y), rel=1e-4)
    assert np.array_equal(result.confusion, confusion_matrix(LABELS, y.argmax(1)))
    assert not any(array.flags.writeable for array in model.weights.values())


def test_early_stopping_keeps_the_best_epoch():
    model, noise = network(NOISY).compile(), GENERATOR.integers(3, size=90)
    history = model.fit(X, LABELS, epochs=99, lr=0.01, patience=3, validation=(X, noise))
    assert len(history["loss"]) == np.argmin(history["val_loss"]) + 1 + 3
    assert model.evaluate(X, noise).loss == pytest.approx(min(history["val_loss"]), rel=1e-5)


def test_an_autoencoder_trains_against_its_scaled_input():
    model = dlfc.load(EXAMPLES / "autoencoder.dl").compile()
    x = np.random.default_rng(0).integers(256, size=(4, 1, 28, 28))
    assert model.gradients(x)[0] == pytest.approx(np.mean((model(x) - x / 255) ** 2), rel=1e-5)


def test_a_class_for_each_pixel():
    model = network("input tensor(2, 5, 3); conv(4, 1) -> softmax").compile()
    x, labels = X[:30].reshape(4, 2, 5, 3), np.arange(60).reshape(4, 5, 3) % 4
    right = np.take_along_axis(model(x), labels[:, None], axis=1)
    assert model.gradients(x, labels)[0] == pytest.approx(-np.log(right).mean(), rel=1e-5)


def test_divergence_keeps_the_last_good_weights():
    net, settings = network("input vector(4); dense(1)"), {"optimizer": "sgd", "lr": 50}
    model, shorter = net.compile(), net.compile()
    with pytest.raises(dlfc.Error, match=r"(?s)diverged.* step (\d+).*rate below 50") as caught:
        model.fit(X, X[:, 0], epochs=99, batch_size=90, **settings)
    last_good = int(str(caught.value).split("step ")[1].split()[0]) - 1
    shorter.fit(X, X[:, 0], epochs=last_good, batch_size=90, **settings)
    assert same(model.weights, shorter.weights)


@pytest.mark.parametrize(
    ("ending", "labels", "settings", "words"),
    [
        ("dense(3) -> softmax", LABELS % 2 * 2 + 1, {}, "subtract 1"),
        ("dense(1) -> sigmoid", LABELS + 1, {}, "from 0 to 1"),
        ("dense(3)", LABELS % 2 * 2 - 1, {}, "from -1 to 1"),
        ("dense(2) -> softmax", LABELS, {}, "3 classes, but Test has 2 outputs"),
        ("dense(3) -> softmax", X[:, 0], {}, "should be class numbers"),
        ("dense(3)", X[:, :2], {}, "targets are 90×2, but the output is N×3"),
        ("dense(3)", LABELS[:5], {}, "90 samples but 5 labels"),
        ("dense(3)", None, {}, "no targets"),
        ("dense(1)", np.full(90, np.nan), {}, "NaN"),
        ("dense(1)", LABELS % 2, {"loss": "cross_entropy"}, "one output"),
        ("dense(3)", LABELS, {"loss": "crossentropy"}, "cross_entropy"),
        ("dense(3)", LABELS, {"epoch": 3}, "epochs"),
        ("dense(3)", LABELS, {"lr": float("nan")}, "lr must be"),
        ("dense(3)", LABELS, {"batch_size": 0}, "batch_size must be"),
        ("dense(3)", LABELS, {"momentum": 0.9}, "sgd"),
        ("dense(3)", LABELS, {"weight_decay": 0.1}, "adamw"),
        ("dense(3)", LABELS, {"clip_norm": 0}, "clip_norm must be"),
        ("dense(3)", LABELS, {"warmup": 0.1}, "warmup must be"),
        ("dense(3)", LABELS, {"patience": 2}, "validation"),
        ("dense(3)", LABELS, {"freeze": ["dense"]}, "dense1"),
        ("dense(3)", LABELS, {"freeze": ["d*"]}, "all its weights are frozen"),
        ("dense(3) -> batchnorm", LABELS, {"batch_size": 1}, "batch of one sample"),
        ("dense(4) -> reshape(2, 2) -> softmax(axis=0) -> permute(1, 0)", LABELS, {}, "very end"),
    ],
)
def test_mistakes(ending, labels, settings, words):
    with pytest.raises(dlfc.Error, match=words):
        network(f"input vector(4); {ending}").compile().fit(X, labels, **settings)


def test_each_call_of_fit_draws_new_dropout_masks():
    model = dlfc.parse("network N { input vector(8)\n dropout(0.5) -> dense(1) }").compile()
    x, y = np.ones((16, 8)), np.full(16, 2.0)
    assert len({model.fit(x, y, epochs=1, lr=0)["loss"][0] for _ in range(3)}) == 3


@pytest.mark.parametrize(
    ("end", "labels", "loss"),
    [("dense(1) -> tanh", [0, 1], "squared_error"), ("dense(2)", np.eye(2), "cross_entropy")],
)
def test_only_unbounded_scores_are_taken_for_logits(end, labels, loss):
    model = dlfc.parse(f"network N {{ input vector(3)\n {end} }}").compile()
    assert model.evaluate(np.ones((2, 3)), labels).loss_name == loss


def test_the_explorer_shows_logits_as_probabilities():
    model, x = network("input vector(3); dense(3)").compile(), np.eye(3)
    model.fit(x, [0, 1, 2], epochs=1)
    model.classes = ["a", "b", "c"]
    (result,) = model.explore(x).data["sample"]["results"]
    powers = np.exp(np.sort(model(x)[0])[::-1])
    scores = [each["score"] for each in result["classes"]]
    np.testing.assert_allclose(scores, powers / powers.sum(), rtol=1e-4)


def test_the_explorer_takes_only_the_trained_output_for_a_logit():
    net = network(
        "input vector(2); verdict: dense(1); input -> size: dense(1); output verdict, size"
    )
    model, x = net.compile(), np.eye(2)
    model.fit(x, [0, 1], epochs=1)
    model.classes = ["no", "yes"]
    verdict, size = model.explore(x).data["sample"]["results"]
    assert {each["name"] for each in verdict["classes"]} == {"no", "yes"}
    assert size["classes"] == []
