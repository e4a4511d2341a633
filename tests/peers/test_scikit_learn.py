"""scikit-learn's perceptrons, as skl2onnx writes them."""

import numpy as np
import onnx
import pytest
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import dlfc

pytestmark = pytest.mark.filterwarnings("ignore")
X = (np.random.default_rng(0).normal(size=(60, 7)) * 3 + 1).astype(np.float32)
SCALERS = [[], [StandardScaler()], [MinMaxScaler()]]


def imported(pipeline, targets, folder, **options):
    onnx.save(to_onnx(pipeline.fit(X, targets), X[:1], options=options), folder / "m.onnx")
    return dlfc.load(folder / "m.onnx")


def stored(perceptron):
    return sum(each.size for each in (*perceptron.coefs_, *perceptron.intercepts_))


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("scaler", SCALERS)
@pytest.mark.parametrize("labels", [["cat", "dog", "eel"], ["no", "yes"], [2, 4], [7, 8, 9]])
def test_classifiers(tmp_path, labels, scaler, zipmap):
    pipeline = make_pipeline(*scaler, MLPClassifier((5, 4), max_iter=20, random_state=0))
    net = imported(pipeline, np.resize(labels, len(X)), tmp_path, zipmap=zipmap)
    assert (net.program.params, net.program.buffers) == (stored(pipeline[-1]), 0)
    net.save_source(tmp_path / "net.dl")
    model = dlfc.load(tmp_path / "net.dl").compile(tmp_path / "net.safetensors")
    assert list(model.classes) == list(map(str, labels))
    np.testing.assert_allclose(model(X), pipeline.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("scaler", SCALERS)
@pytest.mark.parametrize("targets", [X[:, 0], X[:, :2]])
def test_regressors(tmp_path, scaler, targets):
    perceptron = MLPRegressor(hidden_layer_sizes=(5,), max_iter=20, random_state=0)
    net = imported(pipeline := make_pipeline(*scaler, perceptron), targets, tmp_path)
    assert net.program.params == stored(perceptron)
    np.testing.assert_allclose(net.compile()(X), pipeline.predict(X).reshape(60, -1), atol=1e-5)


def test_a_model_that_is_one_unsupported_node_has_its_count(tmp_path):
    net = imported(LogisticRegression(), np.resize([0, 1, 2], len(X)), tmp_path)
    assert net.program.gaps and net.program.params == 3 * 7 + 3
