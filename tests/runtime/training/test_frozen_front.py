"""A frozen front runs once for each sample, and training comes out as it does without that."""

import numpy as np
import pytest

import dlfc
from dlfc.compiler.passes.frozen_front import split_front
from dlfc.runtime.training import features

FRONT = "front: { conv(4, 3, padding=1) -> batchnorm -> relu }"
X = np.random.default_rng(0).normal(size=(45, 2, 6, 6)).astype(np.float32)
LABELS = (X.mean((1, 2, 3)) > 0).astype(int)
OPTIONS = {"freeze": ["front"], "batch_size": 7, "validation": 0.2, "optimizer": "sgd"}


def network(body):
    return dlfc.parse(f"network N {{ input tensor(2, 6, 6); {body}; flatten -> dense(2) }}")


@pytest.mark.parametrize(
    "body",
    [
        FRONT,
        f"{FRONT}; dropout -> conv(3, 3) -> batchnorm",
        f"{FRONT}; concat(conv(2, 1), front, input)",
        f"random_flip; {FRONT}",
    ],
)
def test_the_weights_are_those_of_the_plain_path(body):
    quick, plain = (network(body).compile(optimize=x) for x in (True, False))
    histories = [model.fit(X, LABELS, epochs=3, **OPTIONS) for model in (quick, plain)]
    np.testing.assert_allclose(*(each["val_loss"] for each in histories), rtol=1e-4)
    for name, weight in plain.weights.items():
        np.testing.assert_allclose(quick.weights[name], weight, atol=1e-5)


def test_each_sample_goes_through_the_front_once(monkeypatch):
    counts, make = [], features.FeatureCache.__init__

    def counting(self, front, run, split):
        make(self, front, lambda x: counts.append(len(x["input"])) or run(x), split)

    monkeypatch.setattr(features.FeatureCache, "__init__", counting)
    network(FRONT).compile().fit(X, LABELS, epochs=5, **OPTIONS)
    assert sum(counts) == len(X)


def test_the_front_ends_at_the_first_random_layer():
    program = network(f"{FRONT}; dropout; back: conv(2, 1)").program
    front, _ = split_front(program.graph, [x for x in program.weights if "dense" not in x])
    assert [str(node.origin) for node in front.results] == ["front.relu1"]


def test_a_run_that_is_resumed_within_an_epoch_gets_the_same_bits(tmp_path):
    whole, first, second = (network(FRONT).compile() for _ in range(3))
    options = {**OPTIONS, "schedule": "constant"}
    whole.fit(X, LABELS, steps=12, **options)
    first.fit(X, LABELS, steps=2, output=tmp_path / "w.safetensors", **options)
    second.fit(X, LABELS, steps=12, output=tmp_path / "w.safetensors", resume=True, **options)
    np.testing.assert_array_equal(second.weights["dense1.weight"], whole.weights["dense1.weight"])
