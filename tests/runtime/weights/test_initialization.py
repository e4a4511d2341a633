"""The variance of untrained weights, by He's and Glorot's formulas."""

import pytest

from support.networks import network


@pytest.mark.parametrize(
    ("opening", "first"),
    [
        ("input vector(10); rescale(2)", 2 / (10 + 900)),
        ("input tensor(1, 2, 5); flatten", 2 / 10),
    ],
)
def test_only_the_first_weights_after_a_vector_ignore_their_relu(opening, first):
    weights = network(f"{opening} -> dense(900) -> relu -> dense(100) -> relu").compile().weights
    assert weights["dense1.weight"].var() == pytest.approx(first, rel=0.05)
    assert weights["dense2.weight"].var() == pytest.approx(2 / 900, rel=0.05)
