"""Temperature, top-k and top-p, on probabilities that can be worked out by hand."""

import numpy as np
import pytest

import dlfc
from dlfc.runtime.generation.sampling import Sampling

SCORES = np.log([0.1, 0.4, 0.2, 0.3]).astype(np.float32) + 7


@pytest.mark.parametrize(
    ("sampling", "odds"),
    [
        (Sampling(1), [1, 4, 2, 3]),
        (Sampling(0.5), [1, 16, 4, 9]),
        (Sampling(1e-300), [0, 1, 0, 0]),
        (Sampling(1, top_k=2), [0, 4, 0, 3]),
        (Sampling(1, top_k=9), [1, 4, 2, 3]),
        (Sampling(1, top_p=0.01), [0, 1, 0, 0]),
        (Sampling(1, top_p=0.75), [0, 4, 2, 3]),
        (Sampling(1, top_p=1), [1, 4, 2, 3]),
        (Sampling(1, top_k=3, top_p=0.75), [0, 4, 0, 3]),  # 7/9 of what top-k leaves
    ],
)
def test_tokens_are_drawn_as_often_as_they_should_be(sampling, odds):
    expected, generator = np.divide(odds, sum(odds)), np.random.default_rng(0)
    np.testing.assert_allclose(sampling.probabilities(SCORES), expected, atol=1e-6)
    counts = np.bincount([sampling.draw(SCORES, generator) for _ in range(2000)], minlength=4)
    np.testing.assert_allclose(counts / 2000, expected, atol=0.04)
    assert not counts[expected == 0].any()


@pytest.mark.parametrize(
    "options",
    [{"temperature": -1}, {"temperature": np.nan}, {"top_k": 0}, {"top_k": 1.5}, {"top_p": 0}],
)
def test_a_setting_out_of_range_is_named(options):
    with pytest.raises(dlfc.Error, match=f"{next(iter(options))} must be"):
        Sampling(**options)
