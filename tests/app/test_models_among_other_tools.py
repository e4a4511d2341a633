"""A model takes PyTorch's tensors, and can be copied or sent to another process."""

import copy
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import dlfc
from support.networks import EXAMPLES, network

X = np.random.default_rng(0).integers(-4, 4, (6, 4)).astype(np.float32)  # exact in bfloat16


class Tensor:
    """It refuses NumPy where a `torch.Tensor` does: with a gradient, and in bfloat16."""

    def __init__(self, array, requires_grad=False):
        self.array, self.requires_grad = array, requires_grad

    def __array__(self, dtype=None, copy=None):
        if self.requires_grad:
            raise RuntimeError("it requires grad")
        if self.array.dtype == ml_dtypes.bfloat16:
            raise TypeError("unsupported type")
        return self.array

    def detach(self):
        return Tensor(self.array)

    def cpu(self):
        return self

    def is_floating_point(self):
        return self.array.dtype.kind not in "iub"

    def float(self):
        return Tensor(self.array.astype(np.float32), self.requires_grad)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda x: Tensor(x, requires_grad=True),
        lambda x: Tensor(x.astype(ml_dtypes.bfloat16)),
        lambda x: x.astype(ml_dtypes.bfloat16),
    ],
)
def test_tensors_serve_as_weights_inputs_and_targets(wrap):
    net = network("input vector(4); it: dense(6, bias=false)")
    model = net.compile({"it.weight": wrap(X)})
    assert np.array_equal(model(wrap(X)), X @ X.T)
    assert model.evaluate(wrap(X), wrap(X @ X.T)).loss == 0


def test_tied_weights_may_be_listed_under_each_layer_if_they_agree():
    net, w = network("input vector(4); a: dense(4, bias=false) -> b: reuse(a)"), X[:4]
    assert np.array_equal(net.compile({"a.weight": w, "b.weight": w})(X), X @ w.T @ w.T)
    with pytest.raises(dlfc.Error, match=r"`b\.weight` and `a\.weight` differ"):
        net.compile({"a.weight": w, "b.weight": w + 1})


def test_the_one_slope_of_pytorchs_prelu_is_explained():
    with pytest.raises(dlfc.Error, match=r"prelu\(shared=true\)"):
        network("input vector(4); it: prelu").compile({"it.weight": np.ones(1)})


def test_a_copy_is_equal_and_independent():
    model = dlfc.load(EXAMPLES / "digits.dl", {"depth": 3}).compile(seed=5)
    data = dlfc.Data("digits")
    model.fit(data, epochs=1)
    twin, before = copy.deepcopy(model), dict(model.weights)
    assert twin.is_trained
    assert twin.record == model.record
    twin.fit(copy.deepcopy(data), epochs=1)
    assert all(np.array_equal(model.weights[name], before[name]) for name in before)
    model.fit(data, epochs=1)
    assert all(np.array_equal(model.weights[name], twin.weights[name]) for name in before)


def test_a_deep_model_goes_to_another_process(tmp_path):
    model = network("input vector(4); " + " -> ".join(["dense(4) -> tanh"] * 600)).compile()
    network("input vector(4); dense(3)").compile().export(tmp_path / "net.onnx")
    imported = dlfc.load(tmp_path / "net.onnx").compile()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for each in (model, imported):
            assert np.array_equal(pool.submit(each, X).result(), each(X))
