"""Stored weights of a network on sequences open in the same network, and in no other."""

import pytest

import dlfc
from support.networks import network
from support.random_sequences import random_sequence_source

WORDS = "input tokens(12, 20); words: embedding(8)"
SHORTER_SECOND = """a: input tokens(9, 20); b: input tokens(5, 20)
a -> memory: { embedding(8) -> positions(learned) }; b -> reuse(memory)"""


def reopened(folder, before, after):
    before.compile().save(folder / "w.safetensors")
    return after.compile(folder / "w.safetensors")


@pytest.mark.parametrize("seed", range(30))
def test_a_network_opens_its_own_weights_whatever_its_comments(tmp_path, seed):
    source = random_sequence_source(seed)
    net = dlfc.parse(source)
    model = reopened(tmp_path, net, dlfc.parse(f"# edited\n{source}"))
    assert set(model.weights) == set(net.program.weights)


@pytest.mark.parametrize(
    ("start", "before", "after"),
    [
        (WORDS, "attention(2)", "attention(2, head_size=4, kv_heads=2)"),
        (WORDS, "attention(2, dropout=0.1)", "attention(2)"),
        (WORDS, "attention(2)", "attention(2, dropout=0.2)"),
        (WORDS, "lstm(3) -> take(last)", "lstm(3) -> dropout -> take(last)"),
        (WORDS, "unembed(words)", "unembed(words) -> softmax"),
        (SHORTER_SECOND, "attention(2, over=memory)", "dropout -> attention(2, over=memory)"),
    ],
)
def test_another_spelling_is_the_same_network(tmp_path, start, before, after):
    nets = (network(f"{start}; {steps}") for steps in (before, after))
    assert reopened(tmp_path, *nets).weights


@pytest.mark.parametrize(
    "steps",
    [
        "positions(sinusoidal) -> attention(2, rotary_base=100) -> take(last)",
        "gru(3, bidirectional=true, final=true)",
        "conv(3, 3, padding=same) -> global_maxpool",
    ],
)
def test_the_length_may_change_where_no_weight_depends_on_it(tmp_path, steps):
    nets = (network(f"input tokens({n}, 20); embedding(8) -> {steps}") for n in (12, 30))
    assert len(reopened(tmp_path, *nets)([[1] * 30])) == 1


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("attention(2)", "attention(4)"),
        ("attention(2)", "attention(2, causal=true)"),
        ("attention(2, rotary_base=100)", "attention(2, rotary_base=1000)"),
        ("attention(2, rotary_base=100)", "attention(2)"),
        ("tanh -> attention(2)", "tanh -> attention(2, over=words)"),
        ("rotary(4)", "rotary(4, interleaved=true)"),
        ("positions(sinusoidal) -> dense(2)", "dense(2)"),
        ("gelu", "gelu(approximate=true)"),
        ("it: rmsnorm", "it: layernorm(bias=false)"),
        ("lstm(3) -> take(last)", "lstm(3) -> take(first)"),
        ("gru(3, bidirectional=true, final=true)", "gru(3, bidirectional=true) -> take(last)"),
        ("conv(3, 3, padding=same)", "conv(3, 3, padding=causal)"),
        ("unembed(words)", "relu -> unembed(words)"),
    ],
)
def test_weights_of_the_same_shapes_are_refused_in_another_network(tmp_path, before, after):
    nets = (network(f"{WORDS}; {steps}") for steps in (before, after))
    with pytest.raises(dlfc.Error, match="the weights were trained"):
        reopened(tmp_path, *nets)
