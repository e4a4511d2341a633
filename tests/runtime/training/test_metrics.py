"""The figures of `eval` and `knn` are scikit-learn's."""

import json

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics as peer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.neighbors import KNeighborsClassifier

import dlfc
from dlfc.runtime.training import evaluation, metrics
from support.command_line import dlfc_command
from support.networks import network

NO_BETTER = "no better than the baseline"


@pytest.fixture(autouse=True)
def several_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(evaluation, "LARGEST_BATCH", 37)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def model_of(body):
    """These networks have no weights, so a test gives the scores themselves as the input."""
    return network(body).compile()


def data_of(x_train, y_train, x, y):
    np.savez("data.npz", x_train=x_train, y_train=y_train, x_test=x, y_test=y)
    return dlfc.Data("data.npz")


def fields(scores):
    return json.loads(scores.as_json(), parse_constant=pytest.fail)


def check_classes(scores, actual, predicted, count):
    found = fields(scores)
    expected = peer.precision_recall_fscore_support(
        actual, predicted, labels=range(count), zero_division=np.nan
    )
    macro = peer.precision_recall_fscore_support(
        actual, predicted, average="macro", zero_division=0
    )
    for place, name in enumerate(("precision", "recall", "f1", "support")):
        column = np.array([row[name] for row in found["by_class"]], float)
        np.testing.assert_allclose(column, expected[place])
        assert found["macro"][name] == pytest.approx(macro[place] or len(actual))
    assert found["accuracy"] == pytest.approx(peer.accuracy_score(actual, predicted))


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("count", [5, 1000, 1001])
def test_classes_that_are_absent_or_never_predicted(random, count):
    labels = random.integers(2, count, 300)  # class 0 is only predicted, and 1 is not even that
    x = random.normal(size=(300, count)).astype(np.float32)
    x[np.arange(300), labels] += 2
    x[:, 1:3] = -9
    scores = model_of(f"input vector({count})\nsoftmax").evaluate(x, labels)
    check_classes(scores, labels, x.argmax(axis=1), count)
    assert (scores.auc, scores.baseline_from) == (None, "evaluated")
    assert len(str(scores).splitlines()) < 40


@pytest.mark.parametrize("shape", [(1,), (2,), (1, 4, 5), (2, 4, 5)])
def test_two_classes(random, shape):
    x = random.integers(-3, 4, (200, *shape)).astype(np.float32)  # with many ties
    margin = x[:, 0] if shape[0] == 1 else x[:, 1] - x[:, 0]
    labels = (margin + random.normal(0, 3, margin.shape) > 1).astype(int)
    ending = "sigmoid" if shape[0] == 1 else "softmax"
    scores = model_of(f"input tensor({', '.join(map(str, shape))})\n{ending}").evaluate(x, labels)
    check_classes(scores, labels.ravel(), margin.ravel() > 0, 2)
    assert scores.auc == pytest.approx(peer.roc_auc_score(labels.ravel(), margin.ravel()))
    assert f"AUC       {scores.auc:.4f}" in str(scores)


def test_the_auc_of_very_many_pixels_comes_from_a_part(random, monkeypatch):
    monkeypatch.setattr(metrics, "MOST_RANKED", 10_000)
    x = random.normal(size=(100, 1, 30, 30))
    labels = x + random.normal(size=x.shape) > 0
    auc = model_of("input tensor(1, 30, 30)\nsigmoid").evaluate(x, labels).auc
    assert 1e-9 < abs(auc - peer.roc_auc_score(labels.ravel(), x.ravel())) < 0.015


def test_one_class_has_no_auc():
    scores = model_of("input vector(2)\nsoftmax").evaluate(np.eye(2), [0, 0])
    assert fields(scores)["auc"] is None
    assert "both classes" in str(scores)


def test_the_baseline_is_the_commonest_class_of_training(random):
    x, known, labels = random.normal(size=(40, 3)), [2] * 25 + [0, 1, 1] * 5, [0] * 30 + [2] * 10
    x[:, 2] = 9  # the network always answers as the baseline does
    model, data = model_of("input vector(3)\nsoftmax"), data_of(x + 1, known, x, labels)
    scores = model.evaluate(data)
    assert scores.baseline == DummyClassifier().fit(x, known).score(x, labels) == scores.accuracy
    assert (fields(scores)["beats_baseline"], scores.baseline_class) == (False, 2)
    assert NO_BETTER in str(scores)
    assert "0.7500 (always `0`" in str(scores)
    assert model.evaluate(data, split="all").baseline_from == "evaluated"
    assert NO_BETTER not in str(model.evaluate(np.eye(3), [0, 1, 2]))


def check_values(found, prefix, targets, predicted):
    for name, function in {
        "rmse": peer.root_mean_squared_error,
        "mae": peer.mean_absolute_error,
        "r2": peer.r2_score,
    }.items():
        assert found[prefix + name] == pytest.approx(function(targets, predicted), rel=1e-6)


@pytest.mark.parametrize("count", [1, 3])
def test_values(random, count):
    known, targets = 2**20 + random.integers(0, 99, (2, 100, count)) * np.arange(1.0, count + 1)
    x = targets + random.integers(-20, 20, targets.shape)
    scores = model_of(f"input vector({count})\nrelu").evaluate(data_of(known, known, x, targets))
    found, baseline = fields(scores), DummyRegressor().fit(known, known).predict(x)
    check_values(found, "", targets, x)
    check_values(found, "baseline_", targets, baseline)
    check_values(found["by_target"][-1], "", targets[:, -1], x[:, -1])
    assert (scores.r2, scores.beats_baseline, scores.accuracy) == (found["r2"], True, None)


def test_a_constant_target(random):
    x = random.random((50, 2)).astype(np.float32) + 3
    targets = np.column_stack([x[:, 0] + 0.1, np.full(50, 3.3)])
    scores = model_of("input vector(2)\nrelu").evaluate(x, targets)
    assert [row["r2"] for row in fields(scores)["by_target"]] == [scores.r2, None]
    assert scores.r2 == pytest.approx(peer.r2_score(targets[:, 0], x[:, 0]), rel=1e-5)
    assert f"{NO_BETTER} for `1`" in str(scores)
    alone = model_of("input vector(1)\nrelu").evaluate(x[:, 1:], targets[:, 1])
    assert fields(alone)["r2"] is None
    assert "does not vary" in str(alone)


def test_a_sigmoid_is_scored_by_its_values_and_not_its_logits(random):
    x, targets = random.normal(size=(50, 1)), random.random(50)
    scores = model_of("input vector(1)\nsigmoid").evaluate(x, targets)
    check_values(fields(scores), "", targets, expit(x))


def test_an_autoencoder_is_scored_over_all_its_pixels(random):
    known, x = random.integers(0, 256, (2, 60, 1, 4, 5), np.uint8)
    np.savez("data.npz", x_train=known, x_test=x)
    model = model_of("input image(4, 5, gray)\nrescale(1/255) -> tanh -> flatten")
    scores = model.evaluate(dlfc.Data("data.npz"))
    targets, mean = x.reshape(60, 20) / 255, known.reshape(60, 20).mean(axis=0) / 255
    r2 = peer.r2_score(targets, np.tanh(targets), multioutput="variance_weighted")
    assert (scores.r2, scores.rmse**2) == pytest.approx((r2, scores.loss), rel=1e-5)
    baseline = peer.mean_squared_error(targets, np.tile(mean, (60, 1)))
    assert scores.baseline_rmse**2 == pytest.approx(baseline, rel=1e-5)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_json_has_no_infinity():
    model = model_of("input vector(1)\nrescale(1e30) -> rescale(1e30) -> relu")
    found = fields(model.evaluate(np.array([[1.0], [2.0]]), [2.5, 3.5]))
    assert (found["loss"], found["rmse"], found["beats_baseline"]) == (None, None, False)


def test_neighbours_report_the_same(random):
    known, x = random.normal(size=(2, 120, 3))
    classes, labels = (each[:, 0] + random.normal(size=120) > 0.5 for each in (known, x))
    data = data_of(known, classes.astype(int), x, labels.astype(int))
    scores, neighbours = dlfc.knn(data, 5), KNeighborsClassifier(5).fit(known, classes)
    check_classes(scores, labels, neighbours.predict(x), 2)
    votes = neighbours.predict_proba(x)[:, 1]
    assert scores.auc == pytest.approx(peer.roc_auc_score(labels, votes))
    assert scores.baseline == DummyClassifier().fit(known, classes).score(x, labels)
    assert dlfc_command("knn", "data.npz").stdout == f"{scores}\n"
