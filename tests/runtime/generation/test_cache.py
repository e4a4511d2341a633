"""The graph of the pass `decode` gives what the whole network gives, token after token."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dlfc
from dlfc.runtime.generation import cache
from dlfc.runtime.generation.sampling import Sampling
from support.causal_networks import VOCABULARY, causal_models, causal_source, lively_weights

SEEDS = range(60)


def prompt_for(model, seed, length):
    generator = np.random.default_rng(seed)
    text = generator.integers(0, VOCABULARY, length).tolist()
    if "source" not in model.program.inputs:
        return text
    return {"source": generator.integers(0, VOCABULARY, 1 + seed % 11).tolist(), "text": text}


@pytest.fixture
def scores(monkeypatch):
    """Every vector of scores that a token is drawn from."""
    seen, draw = [], Sampling.draw

    def recording(self, scores, generator):
        seen.append(scores.copy())
        return draw(self, scores, generator)

    monkeypatch.setattr(Sampling, "draw", recording)
    return seen


@pytest.mark.parametrize("seed", SEEDS)
def test_the_cache_changes_neither_tokens_nor_scores(seed, scores):
    cached, plain = causal_models(seed)
    # The later runs find the state of the earlier ones. All go past the full length.
    for length, temperature in ((1, 0), (3, 2), (23, 0)):
        prompt = prompt_for(cached, seed + length, length)
        scores.clear()
        tokens = cached.generate(prompt, 24, temperature, seed=seed)
        assert tokens == plain.generate(prompt, 24, temperature, seed=seed)
        np.testing.assert_allclose(scores[:24], scores[24:], atol=1e-4 * np.abs(scores).max())


def test_every_random_network_has_a_cache_and_every_rule_is_met():
    texts = [dlfc.parse(causal_source(seed)).ir("decode") for seed in SEEDS]
    assert sum("refused" in text for text in texts) <= 2
    for sign in ("cached_attention", "continued_cell", "rotate", "earlier steps", "# once"):
        assert sum(sign in text for text in texts) >= 5, sign


@pytest.mark.parametrize("seed", range(8))
def test_onnx_runtime_generates_the_same(seed):
    exported, plain = causal_models(seed, backend="onnxruntime")
    prompt = prompt_for(plain, seed, 3)
    assert exported.generate(prompt, 24, 1, seed=0) == plain.generate(prompt, 24, 1, seed=0)


def lively(body, length):
    network = dlfc.parse(f"network N {{ input tokens({length}, 13); embedding(8); {body} }}")
    return network, lively_weights(network.program, 0)


def test_a_cell_keeps_its_state_past_the_full_length(scores):
    body = "conv(8, 3, padding=causal) -> lstm(8) -> dense(13)"
    (short, weights), (long, _) = lively(body, 4), lively(body, 700)
    prompt = np.random.default_rng(0).integers(0, 13, 600).tolist()
    tokens = short.compile(weights).generate(prompt, 9, seed=0)
    np.testing.assert_allclose(
        scores, long.compile(weights)([prompt + tokens])[0, 599:-1], atol=1e-4
    )


def test_attention_starts_again_from_position_0_past_the_full_length(scores):
    network, weights = lively("positions(learned) -> attention(2, causal=true) -> dense(13)", 4)
    model = network.compile(weights)
    text = [1, 2, 3, *model.generate([1, 2, 3], 6, seed=0)]
    expected = [model([text[:end][-4:]])[0, -1] for end in range(3, 9)]
    np.testing.assert_allclose(scores, expected, atol=1e-4)


def test_a_long_prompt_goes_in_chunks_through_a_cache_no_larger_than_it_needs(scores, monkeypatch):
    monkeypatch.setattr(cache, "LONGEST_CHUNK", 100)
    network, weights = lively("attention(2, causal=true, rotary_base=99) -> dense(13)", 10**5)
    model, prompt = network.compile(weights), np.random.default_rng(0).integers(0, 13, 509)
    tokens = model.generate(prompt, 3, seed=0)
    np.testing.assert_allclose(scores, model([[*prompt, *tokens]])[0, 508:-1], atol=1e-4)


@pytest.mark.parametrize(
    "body",
    [
        "flatten -> dense(13)",
        "shift(shape=[4, 8]) -> dense(13)",
        "gru(8, final=true) -> dense(13)",
        "pad([[2, 0]]) -> tanh -> conv(13, 3)",
        "conv(8, 2, stride=2, padding=causal) -> upsample(2) -> dense(13)",
    ],
)
def test_a_network_with_no_rule_is_recomputed(body):
    network, weights = lively(body, 4)
    model, text = network.compile(weights), [5, 1, 7, 2]
    assert "refused" in network.ir("decode")
    for _ in range(5):
        text.append(int(model([text[-4:]]).reshape(-1, 13)[-1].argmax()))
    assert model.generate(text[:4], 5, 0) == text[4:]


def test_texts_that_overlap_in_time_each_have_their_own_state():
    model, _ = causal_models(2)
    prompts = [[seed, 3] for seed in range(6)]
    alone = [model.generate(prompt, 20, seed=1) for prompt in prompts]
    streams = [model.stream(prompt, 20, seed=1) for prompt in prompts]
    assert list(map(list, zip(*zip(*streams, strict=True), strict=True))) == alone
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda prompt: model.generate(prompt, 20, seed=1), prompts)) == alone


def test_the_stage_shows_the_work_saved():
    network, _ = lively("attention(2, causal=true) -> dense(13)", 10)
    dense, attention = 4 * 8 * 8 + 8 * 13, 10 * (8 + 8)
    after, before = dense + attention, 10 * (dense + attention)
    assert network.ir("decode").startswith(f"# token 10 takes {after} MACs in place of {before:,}")
