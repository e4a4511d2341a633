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


@pytest.mark.parametrize(
    ("middle", "ending", "variance"),
    [
        ("identity", "dense(5)", 1),
        ("identity", "unembed(words)", 0.4 / 64),
        ("rescale(8)", "dense(5)", 0.4 / 64),
    ],
)
def test_a_table_is_small_only_if_it_gives_scores_or_is_scaled_up(middle, ending, variance):
    steps = f"words: embedding(64) -> {middle} -> positions(learned) -> attention(2) -> {ending}"
    weights = network(f"input tokens(200, 200); {steps}").compile().weights
    for name in ("words.weight", "positions1.weight"):
        assert weights[name].var() == pytest.approx(variance, rel=0.05)


def test_only_the_ends_of_residual_branches_shrink_with_the_depth():
    weights = (
        network(
            """input sequence(4, 100); first: dense(100) -> dropout
        repeat 2 { add(identity, attention(2) -> dropout); add(identity, dense(100)) }"""
        )
        .compile()
        .weights
    )
    for name, array in weights.items():
        if array.ndim == 2:
            is_last = "o_proj" in name or "dense" in name
            assert array.var() == pytest.approx(0.4 / 100 / (4 if is_last else 1), rel=0.06), name
