"""What the recorded cases are too small to show of sliding attention, `scale` and their kin."""

import numpy as np
import pytest

import dlfc


def network(body):
    return dlfc.parse(f"network N {{ {body} }}")


@pytest.mark.parametrize("window", [1, 5, 64, 70, 400])
@pytest.mark.parametrize("backend", ["numpy", "onnxruntime"])
def test_a_step_with_a_window_is_the_last_of_attention_on_that_window_alone(window, backend):
    attend = "input tokens(200, 50); embedding(8); attention(4, kv_heads=2, causal=true{})"
    sliding = network(attend.format(f", window={window}")).compile(backend=backend)
    whole = network(attend.format("")).compile(sliding.weights, optimize=False)
    text = np.random.default_rng(0).integers(0, 50, 200)
    expected = [whole([text[:end][-window:]])[0, -1] for end in range(1, 201)]
    np.testing.assert_allclose(sliding([text])[0], expected, atol=1e-5)


def test_a_batch_norm_without_weights_still_measures_and_a_fixed_shift_stays():
    model = network(
        "input vector(2); norm: batchnorm(affine=false) -> fixed: shift(learned=false) -> scale"
    ).compile()
    x = np.random.default_rng(0).normal(5, 1, (64, 2))
    model.fit(x, 2 * x, epochs=2, batch_size=64)
    np.testing.assert_allclose(model.weights["norm.running_mean"], x.mean(0), rtol=1e-4)
    assert not model.weights["fixed.bias"].any()
    assert (model.weights["scale1.weight"] != 1).all()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("input tensor(3, 4, 4); scale(shape=[3, 2, 4])", "does not fit the 3×4×4"),
        ("input tensor(3, 4, 4); shift(shape=5)", "does not fit the 3×4×4"),
        ("input tensor(3, 4, 4); pad(4, mode=reflect)", "less than that"),
        ("input tensor(3, 4, 4); pixel_shuffle(2)", "multiple of 4 channels"),
        ("input tensor(3, 2); maxpool(2, 1, padding=1, dilation=3)", "too far past"),
        ("input sequence(4, 8); attention(2, window=2)", "add causal=true"),
        ("input sequence(4, 8); rmsnorm(head_size=3)", "do not divide"),
        ("input sequence(4, 8); rotary(4, stretch=2, blend=yarn)", "go together"),
        ("input sequence(4, 8); rotary(4, turns=[4, 1])", "low, high"),
    ],
)
def test_a_mistake_is_named(body, message):
    with pytest.raises(dlfc.Error, match=message):
        network(body)
