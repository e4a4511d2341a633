"""Flips and shifts in training, against NumPy's `flip` and `pad`, and finite differences."""

from collections import Counter
from itertools import product

import numpy as np
import pytest

import dlfc
from dlfc.compiler.autodiff import SCORES, TARGET
from dlfc.runtime.backends.scheduled.threads import this_machine
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.training.backprop import Backprop
from dlfc.runtime.training.task import task_for
from support.graphs import assert_matches_differences
from support.networks import lively_weights, mistakes, network

IMAGE = "input image(5, 6, 2)"
MOVES = "random_flip(vertical=true) -> random_shift([1, 2])"
HEAD = "flatten -> dense(3)"


def images(count, shape=(2, 5, 6)):
    return np.random.default_rng(0).normal(size=(count, *shape)).astype(np.float32)


def backprop(body, targets, target=None, weights=None):
    net = network(body)
    weights = net.compile(weights or lively_weights(net)).weights
    return Backprop(net.program, weights, task_for(net.program, targets), target)


def seen_in_training(steps, x, target=None, seed=0, step=1):
    """What the steps give. A `prelu` with a slope of 1 passes it on, and has a weight to train."""
    body = f"input tensor{x.shape[1:]}; {steps} -> prelu(shared=true)"
    run = backprop(body, x, target, {"prelu1.weight": np.ones(1)})
    return run.run(run.inputs(Split.of({"input": x}, x), seed, step))[SCORES]


def shifted(sample, offsets):
    """Padded with its edge on every side, and cut out again."""
    padded = np.pad(sample, [(0, 0), *[(9, 9)] * len(offsets)], mode="edge")
    cuts = (slice(9 - by, 9 - by + n) for by, n in zip(offsets, sample.shape[1:], strict=True))
    return padded[:, *cuts]


def assert_evenly_drawn(x, y, move, choices):
    """Each result is its sample under one of the choices, and all are about equally common."""
    counts = Counter()
    for sample, result in zip(x, y, strict=True):
        (choice,) = (each for each in choices if np.array_equal(move(sample, each), result))
        counts[choice] += 1
    expected = len(x) / len(choices)
    assert all(abs(counts[each] - expected) <= 4 * np.sqrt(expected) for each in choices)


@pytest.mark.parametrize(
    ("step", "shape", "axes"),
    [
        ("random_flip", (2, 5, 6), [(), (2,)]),
        ("random_flip(horizontal=false, vertical=true)", (2, 5, 6), [(), (1,)]),
        ("random_flip(vertical=true)", (2, 5, 6), [(), (1,), (2,), (1, 2)]),
        ("random_flip(horizontal=false)", (2, 5, 6), [()]),
        ("random_flip", (2, 7), [(), (1,)]),
    ],
)
def test_each_sample_is_flipped_or_not(step, shape, axes):
    x = images(400, shape)
    assert_evenly_drawn(x, seen_in_training(step, x), np.flip, axes)


@pytest.mark.parametrize(
    ("step", "shape", "distances"),
    [
        ("random_shift(1)", (2, 5, 6), (1, 1)),
        ("random_shift([0, 2])", (2, 5, 6), (0, 2)),
        ("random_shift(0)", (2, 5, 6), (0, 0)),
        ("random_shift(3)", (2, 7), (3,)),
    ],
)
def test_each_sample_has_its_own_shift(step, shape, distances):
    x, offsets = images(400, shape), product(*(range(-most, most + 1) for most in distances))
    assert_evenly_drawn(x, seen_in_training(step, x), shifted, list(offsets))


def test_only_the_seed_and_the_step_decide():
    x = images(150)
    plain = seen_in_training(MOVES, x)
    for threads in (1, 3):
        np.testing.assert_array_equal(seen_in_training(MOVES, x, this_machine(threads)), plain)
    assert not np.array_equal(seen_in_training(MOVES, x, seed=1), plain)
    assert not np.array_equal(seen_in_training(MOVES, x, step=2), plain)


def test_it_makes_no_difference_whether_scaling_comes_before_or_after():
    x, scaling = images(20), "normalize([3, -1], [2, 5])"
    before, after = f"{scaling} -> {MOVES}", f"{MOVES} -> {scaling}"
    np.testing.assert_array_equal(seen_in_training(before, x), seen_in_training(after, x))


def test_dropout_keeps_its_masks():
    labels = np.arange(8) % 3
    batch = Split.of({"input": images(8)}, labels)
    without, with_moves = (
        backprop(f"{IMAGE}; {steps} -> dropout -> {HEAD}", labels).inputs(batch, 5, 7)
        for steps in ("identity", MOVES)
    )
    np.testing.assert_array_equal(with_moves["mask of dropout1"], without["mask of dropout1"])


def test_each_use_under_reuse_draws_for_itself():
    x, body = images(400), f"{IMAGE}; a: {{ random_flip }}; reuse(a) -> global_avgpool -> {HEAD}"
    labels = np.arange(400) % 3
    given = backprop(body, labels).inputs(Split.of({"input": x}, labels), 0, 1)
    first, second = (array[:, 0, 0, 0] for name, array in given.items() if "indices" in name)
    assert 0.4 < np.mean(first == second) < 0.6


BEHIND_WEIGHTS = f"{IMAGE}; a: {{ conv(2, 3, padding=same) -> tanh -> {MOVES} }}; reuse(a); {HEAD}"


def test_the_gradient_goes_back_through_them():
    labels = np.arange(4) % 3
    run = backprop(BEHIND_WEIGHTS, labels)
    values = run.inputs(Split.of({"input": images(4)}, labels), 0, 1)
    values |= {name: array.astype(np.float64) for name, array in run.weights.items()}
    assert_matches_differences(run.step.graph, run.step.gradients, values)


@pytest.mark.parametrize("samples", [3, 130])  # the larger puts the batch last in memory
def test_the_scheduled_gradient_is_the_plain_one(samples):
    labels = np.arange(samples) % 3
    plain, scheduled = (
        backprop(BEHIND_WEIGHTS, labels, target).probe(
            Split.of({"input": images(samples)}, labels), 0
        )
        for target in (None, this_machine(2))
    )
    for name, expected in plain.items():
        np.testing.assert_allclose(scheduled[name], expected, atol=1e-4 * np.abs(expected).max())


def test_a_class_for_each_pixel_moves_with_the_image():
    """These weights name the larger channel of each pixel, which is always right."""
    x, net = images(40), network(f"{IMAGE}; {MOVES} -> conv(2, 1, bias=false)")
    model = net.compile({"conv1.weight": np.eye(2).reshape(2, 2, 1, 1)})
    assert model.fit(x, x.argmax(axis=1), epochs=1, batch_size="full")["accuracy"] == [1.0]


@pytest.mark.parametrize(
    ("steps", "factor"),
    [
        (f"{MOVES} -> conv(2, 1, bias=false)", 1),
        (f"conv(2, 1, bias=false) -> {MOVES}", 1),
        (f"{MOVES} -> rescale(0.5) -> conv(2, 1, bias=false)", None),
        (f"rescale(0.5) -> {MOVES} -> conv(2, 1, bias=false) -> flatten", None),
    ],
)
def test_a_network_that_copies_its_input_has_no_loss(steps, factor):
    """The target is given, or else it is an autoencoder's."""
    x, weights = images(40), {"conv1.weight": np.eye(2).reshape(2, 2, 1, 1)}
    targets = x * factor if factor else None
    run = backprop(f"{IMAGE}; {steps}", targets, weights=weights)
    batch = Split.of({"input": x}, targets)
    (loss, _), scores = run(batch, 0, 1), run.run(run.inputs(batch, 0, 1))[SCORES]
    assert loss == 0
    assert not np.array_equal(scores.ravel(), x.ravel() * (factor or 0.5))


@pytest.mark.parametrize(
    ("steps", "shape", "reason"),
    [
        ("random_shift(1) -> conv(2, 3)", (2, 3, 4), "the output is 2×3×4"),
        ("random_flip -> flatten -> dense(90)", (90,), "the output is 90"),
        ("add(random_flip, conv(2, 1))", (2, 5, 6), "another branch"),
        ("permute(0, 2, 1) -> permute(0, 2, 1) -> random_flip -> prelu", (2, 5, 6), "`permute`"),
        ("conv(2, 1) -> random_flip", None, "not what it must reconstruct"),
    ],
)
def test_a_target_that_cannot_follow_is_refused(steps, shape, reason):
    model = network(f"{IMAGE}; {steps}").compile()
    with pytest.raises(dlfc.Error, match=reason):
        model.fit(images(4), images(4, shape) if shape else None, epochs=1)


@pytest.mark.parametrize("ending", [HEAD, "conv(3, 1) -> global_avgpool"])
def test_a_target_for_the_whole_image_stays(ending):
    values = images(4, (3,))
    run = backprop(f"{IMAGE}; {MOVES} -> {ending}", values)
    moved = run.inputs(Split.of({"input": images(4)}, values), 0, 1)[TARGET]
    np.testing.assert_array_equal(moved.reshape(4, 3), values)


def test_outside_the_steps_they_are_no_difference(tmp_path):
    x, labels, rest = images(30), np.arange(30) % 3, f"conv(2, 3) -> batchnorm -> {HEAD}"
    model = network(f"{IMAGE}; {MOVES} -> {rest}").compile()
    history = model.fit(x, labels, epochs=2, batch_size="full", validation=(x, labels))
    model.save(tmp_path / "w.safetensors")
    other = network(f"{IMAGE}; {rest}").compile(tmp_path / "w.safetensors")
    np.testing.assert_array_equal(model(x), other(x))
    assert history["val_loss"][-1] == pytest.approx(other.evaluate(x, labels).loss)
    convolved = network(f"{IMAGE}; conv(2, 3)").compile(
        {name: array for name, array in model.weights.items() if name.startswith("conv1")}
    )(x)
    means = convolved.mean(axis=(0, 2, 3))
    np.testing.assert_allclose(model.weights["batchnorm1.running_mean"], means, atol=1e-6)


def test_resuming_gives_the_same_bits(tmp_path):
    net, x, labels = (
        network(f"{IMAGE}; {MOVES} -> dropout -> {HEAD}"),
        images(30),
        np.arange(30) % 3,
    )
    whole, resumed, path = net.compile(), net.compile(), tmp_path / "w.safetensors"
    whole.fit(x, labels, epochs=4, batch_size=8)
    net.compile().fit(x, labels, epochs=2, batch_size=8, output=path)
    resumed.fit(x, labels, epochs=4, output=path, resume=True)
    for name, array in whole.weights.items():
        np.testing.assert_array_equal(resumed.weights[name], array)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (f"{IMAGE}; flatten -> random_flip", "before `flatten`"),
        (f"{IMAGE}; random_shift(5)", "out of a height of 5"),
        (f"{IMAGE}; random_shift(0.1)", "no fraction"),
        (f"{IMAGE}; random_shift([1, 1, 1])", "3 entries"),
        ("input tensor(2, 9); random_flip(vertical=true)", "no height"),
        (f"{IMAGE}; RandomHorizontalFlip", "random_flip"),
    ],
)
def test_mistakes(body, words):
    (found,) = mistakes(body)
    assert words in f"{found.message} {found.help}"
