"""Training and scoring on sequences, as a caller does it."""

import numpy as np
import pytest
from scipy.special import expit, log_softmax

import dlfc
from dlfc.runtime.data.dataset import Dataset, Split
from dlfc.runtime.training import backprop, evaluation
from support.networks import network

TOKENS = "input tokens(20, 7); words: embedding(8)"
TAGGER = f"{TOKENS} -> gru(4, bidirectional=true) -> dense(3)"
LENGTHS = (1, 13, 5, 20, 7, 2)


def ragged(below, lengths=LENGTHS, seed=0):
    generator = np.random.default_rng(seed)
    return [generator.integers(0, below, length).tolist() for length in lengths]


X, TAGS = ragged(7), ragged(3, seed=1)


def padded(rows, width, fill):
    return np.array([[*row, *[fill] * (width - len(row))] for row in rows])


def real_scores(model, x):
    return np.concatenate([model([sample])[0] for sample in x]).astype(np.float64)


@pytest.mark.parametrize("loss", ["cross_entropy", "binary_cross_entropy", "squared_error"])
def test_the_loss_is_the_mean_over_real_steps(loss):
    model = network(TAGGER).compile()
    z, t = real_scores(model, X), np.eye(3)[np.concatenate(TAGS)]
    expected = {
        "cross_entropy": -(t * log_softmax(z, 1)).sum(1).mean(),
        "binary_cross_entropy": -(t * np.log(expit(z)) + (1 - t) * np.log(expit(-z))).mean(),
        "squared_error": np.square(z - t).mean(),
    }[loss]
    for labels in (TAGS, [np.eye(3)[row] for row in TAGS], padded(TAGS, 20, -100)):
        assert model.gradients(X, labels, loss)[0] == pytest.approx(expected, rel=1e-5)
        assert model.evaluate(X, labels, loss).loss == pytest.approx(expected, rel=1e-5)


def test_every_figure_counts_real_steps(monkeypatch):
    monkeypatch.setattr(evaluation, "BATCH_BYTES", 100)  # so that a sample is scored in parts
    model, actual = network(TAGGER).compile(), np.concatenate(TAGS)
    predicted, scores = real_scores(model, X).argmax(1), model.evaluate(X, TAGS)
    confusion = np.bincount(3 * actual + predicted, minlength=9).reshape(3, 3)
    np.testing.assert_array_equal(scores.confusion, confusion)
    assert scores.accuracy == pytest.approx(np.mean(actual == predicted))
    assert scores.baseline == pytest.approx(np.bincount(actual).max() / len(actual))
    history = model.fit(X, TAGS, epochs=1, lr=0, batch_size=4, validation=(X, TAGS))
    for name in ("loss", "accuracy"):
        assert history[name] == pytest.approx([getattr(scores, name)], rel=1e-5)
        assert history[f"val_{name}"] == pytest.approx(history[name], rel=1e-5)


def test_a_value_for_each_step():
    model = network(f"{TOKENS} -> dense(1)").compile()
    values = [np.array(row) + 0.5 for row in TAGS]
    t, scores = np.concatenate(values), model.evaluate(X, values)
    assert scores.mae == pytest.approx(np.abs(real_scores(model, X).ravel() - t).mean())
    assert scores.baseline_rmse == pytest.approx(t.std())


def test_a_yes_or_a_no_for_each_step():
    model, marks = network(f"{TOKENS} -> dense(1)").compile(), ragged(2)
    z, is_yes = real_scores(model, X).ravel(), np.concatenate(marks) == 1
    gaps, scores = np.subtract.outer(z[is_yes], z[~is_yes]).round(5), model.evaluate(X, marks)
    assert scores.loss_name == "binary_cross_entropy"
    assert scores.auc == pytest.approx((np.sign(gaps).mean() + 1) / 2, abs=0.05)  # ties may round
    assert scores.accuracy == pytest.approx(np.mean((z > 0) == is_yes))


def test_class_weights_count_real_steps():
    model, actual = network(TAGGER).compile(), np.concatenate(TAGS)
    each = -log_softmax(real_scores(model, X), 1)[np.arange(len(actual)), actual]
    expected = np.mean([each[actual == c].mean() for c in range(3)])
    history = model.fit(X, TAGS, epochs=1, lr=0, class_weights="balanced", validation=(X, TAGS))
    assert [*history["loss"], *history["val_loss"]] == pytest.approx([expected] * 2, rel=1e-5)


def test_tags_may_have_names():
    model = network(TAGGER).compile()
    names = [[("adjective", "noun", "verb")[tag] for tag in row] for row in TAGS]
    assert model.gradients(X, names)[0] == model.gradients(X, TAGS)[0]
    model.fit(X, names, epochs=1)
    assert model.classes == ("adjective", "noun", "verb")


@pytest.mark.parametrize("name", ["", "a file"])
def test_a_split_may_be_padded_with_anything(name):
    lengths = (3, 9, 1, 4)
    x, tags, model = ragged(7, lengths), ragged(3, lengths), network(TAGGER).compile()
    split = Split.of({"input": padded(x, 11, -1)}, padded(tags, 11, np.nan))
    data = Dataset(split, split, name)
    assert model.evaluate(data).loss == model.evaluate(x, tags).loss
    expected = network(TAGGER).compile().fit(x, tags, epochs=2)
    assert model.fit(data, epochs=2, validation=0) == expected


@pytest.mark.parametrize(
    ("body", "labels", "message"),
    [
        (TAGGER, [*TAGS[:2], [0] * 6, *TAGS[3:]], "index 2 has 5 tokens in `input`, but 6 labels"),
        (TAGGER, padded(TAGS, 20, 0).tolist(), "index 0 has 1 token in `input`, but 20 labels"),
        (TAGGER, TAGS[:5], "6 samples but 5 labels"),
        (TAGGER, [0, 1, 2, 0, 1, 2], "one target for each sample"),
        (TAGGER, ragged(9), "has 3 outputs"),
        (TAGGER, [np.zeros((n, 2)) for n in LENGTHS], "the targets are 6×20×2"),
        (TAGGER, [[np.nan] * n for n in LENGTHS], "NaN"),
        (f"{TAGGER} -> take(last)", TAGS, "one label for each sample"),
        (f"{TOKENS} -> dense(1) -> softmax(axis=0)", ragged(2), "compares steps"),
        (f"{TOKENS} -> take(last) -> dense(20)", None, "takes tokens, so it is no autoencoder"),
    ],
)
def test_labels_that_do_not_fit(body, labels, message):
    with pytest.raises(dlfc.Error, match=message):
        network(body).compile().fit(X, labels, epochs=1)


def test_the_output_may_follow_the_second_input():
    model = network(
        """source: input tokens(20, 7); target: input tokens(10, 5)
        source -> memory: embedding(4)
        target -> embedding(4) -> attention(2, over=memory) -> dense(5)"""
    ).compile()
    lengths = (4, 1, 9, 2, 2, 6)
    x, labels = {"source": X, "target": ragged(5, lengths)}, ragged(5, lengths, seed=1)
    log_p = log_softmax(model(x), 2)
    right = [log_p[i, t, c] for i, row in enumerate(labels) for t, c in enumerate(row)]
    assert model.gradients(x, labels)[0] == pytest.approx(-np.mean(right), rel=1e-5)
    assert model.evaluate(x, labels).loss == pytest.approx(-np.mean(right), rel=1e-5)
    with pytest.raises(dlfc.Error, match="4 tokens in `target`, but 1 label"):
        model.gradients(x, TAGS)


@pytest.mark.parametrize(("ending", "labels"), [("", TAGS), ("-> take(last)", [0, 1, 2] * 2)])
def test_a_batch_in_parts_has_the_gradient_of_the_whole(monkeypatch, ending, labels):
    model = network(f"{TAGGER} {ending}").compile()
    loss, gradients = model.gradients(X, labels)
    monkeypatch.setattr(backprop, "PART_BYTES", 700)
    sizes, inputs = [], backprop.Backprop.inputs
    monkeypatch.setattr(
        backprop.Backprop, "inputs", lambda *given: sizes.append(len(given[1])) or inputs(*given)
    )
    in_parts = model.gradients(X, labels)
    assert len(sizes) > 1 and in_parts[0] == pytest.approx(loss, rel=1e-5)
    for name, gradient in gradients.items():
        np.testing.assert_allclose(in_parts[1][name], gradient, atol=1e-6)


def test_resuming_is_exact_with_dropout(tmp_path):
    net = network(f"{TOKENS} -> positions(learned) -> attention(2, dropout=0.5) -> unembed(words)")
    whole, first, second = (net.compile() for _ in range(3))
    assert whole.gradients(X, TAGS)[0] != pytest.approx(whole.evaluate(X, TAGS).loss, rel=1e-5)
    output = tmp_path / "w.safetensors"
    whole.fit(X, TAGS, steps=9, batch_size=2)
    first.fit(X, TAGS, steps=4, batch_size=2, output=output)
    second.fit(X, TAGS, steps=9, output=output, resume=True)
    for name, array in whole.weights.items():
        np.testing.assert_array_equal(second.weights[name], array)


def test_freezing_a_tied_table_and_the_rate_of_recurrent_biases():
    model = network(f"{TOKENS} -> lstm(8) -> unembed(words)").compile()
    before = dict(model.weights)
    model.fit(X, TAGS, epochs=1, freeze=["words"], bias_lr=0)
    changed = {name for name, array in model.weights.items() if (array != before[name]).any()}
    assert changed == {"lstm1.weight_ih_l0", "lstm1.weight_hh_l0"}


def test_batch_norm_after_pooling_measures_samples_of_any_length():
    model = network(f"{TOKENS} -> mean: global_avgpool -> batchnorm -> dense(3)").compile()
    x = ragged(7, (3, 1, 9, 2))
    model.fit(x, [0, 1, 2, 0], epochs=1)
    expected = model.activations(x, ["mean"])["mean"].mean(0)
    np.testing.assert_allclose(model.weights["batchnorm1.running_mean"], expected, atol=1e-6)


def test_a_unit_that_fires_only_at_the_padding_is_dead():
    net = network("input tokens(20, 8); words: embedding(2) -> dropout -> relu -> dense(3)")
    table = np.array([[1, -1]] * 7 + [[1, 1]])
    model = net.compile({**net.compile().weights, "words.weight": table})
    assert model.diagnose(X, TAGS).dead_units == {"relu1": (1, 2)}


def test_labels_for_a_sequence_of_floats():
    model = network("input sequence(3, 2); gru(4) -> dense(2)").compile()
    x, labels = np.arange(12).reshape(2, 3, 2), np.array([[0, 1, 1], [1, 0, 0]])
    expected = -np.take_along_axis(log_softmax(model(x), 2), labels[..., None], 2).mean()
    for each in (labels, [["a", "b", "b"], ["b", "a", "a"]]):
        assert model.gradients(x, each)[0] == pytest.approx(expected, rel=1e-5)
    with pytest.raises(dlfc.Error, match="index 1 has 3 steps, but 2 labels"):
        model.gradients(x, [[0, 1, 1], [1, 0]])


def test_an_autoencoder_of_sequences():
    model = network("input sequence(5, 3); gru(8) -> dense(3)").compile()
    x = np.random.default_rng(0).normal(size=(32, 5, 3)).astype(np.float32)
    before = model.evaluate(x).loss
    assert before == pytest.approx(np.square(model(x) - x).mean(), rel=1e-5)
    assert model.evaluate(x, x).loss == pytest.approx(before, rel=1e-5)
    model.fit(x, epochs=50, lr=0.02)
    assert model.evaluate(x).loss < before / 10


PRE_NORM = """positions(learned); repeat 12 {
    add(identity, layernorm -> attention(2, causal=true))
    add(identity, layernorm -> dense(32) -> gelu -> dense(32))
}; layernorm"""
POST_NORM = """rescale(sqrt(32)) -> positions(sinusoidal); repeat 6 {
    add(identity, attention(2, causal=true)) -> layernorm
    add(identity, dense(32) -> relu -> dense(32)) -> layernorm
}"""


@pytest.mark.parametrize("body", [PRE_NORM, POST_NORM], ids=["pre-norm", "post-norm"])
def test_deep_transformers_learn_the_previous_token_with_default_settings(body):
    model = network(f"input tokens(4, 8); words: embedding(32); {body}; unembed(words)").compile()
    x = np.random.default_rng(0).integers(0, 8, (400, 4))
    previous = np.hstack([x[:, :1], x[:, :-1]])
    assert model.evaluate(x, previous).loss == pytest.approx(np.log(8), abs=0.5)
    model.fit(x[:320], previous[:320], steps=200, batch_size=16)
    assert model.evaluate(x[320:], previous[320:]).accuracy > 0.9


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_a_cell_learns_to_remember_the_first_token_with_default_settings(cell):
    model = network(f"{TOKENS} -> {cell}(32, final=true) -> dense(1) -> sigmoid").compile()
    x = ragged(7, [2, 3, 4, 5] * 100)
    labels = [sample[0] % 2 for sample in x]
    model.fit(x[:320], labels[:320], steps=400, batch_size=16)
    assert model.evaluate(x[320:], labels[320:]).accuracy > 0.9


def test_the_default_length_of_a_run_follows_the_samples_and_not_the_input():
    models = [
        network(f"input tokens({most}, 7); embedding(64) -> attention(2) -> dense(3)").compile()
        for most in (24, 4096)
    ]
    assert len({model.training(X, TAGS).epochs for model in models}) == 1
