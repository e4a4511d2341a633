"""Seeded random language models, from every kind of layer that looks back."""

import random

import numpy as np

import dlfc

VOCABULARY = 13


def _attention(pick):
    heads, kv_heads = pick([(1, 1), (2, 2), (4, 2), (3, 1)])
    rotary = pick(["", ", rotary_base=50"]) + pick(["", "", ", window=3"])
    return f"attention({heads}, head_size=4, kv_heads={kv_heads}, causal=true{rotary})"


def _window(pick):
    size = pick([1, 2, 3, 4])
    return pick(
        [
            f"conv(8, {size}, padding=causal, dilation={pick([1, 2, 3])}) -> tanh",
            f"conv(8, {size}, padding=causal, groups={pick([2, 8])})",
            f"maxpool({size}, 1, padding=causal)",
            f"avgpool({size}, 1, padding=causal, count_padding={pick(['true', 'false'])})",
            f"concat(part(0, 4), conv(4, {size}, padding=causal))",
        ]
    )


def _cell(pick):
    return f"{pick(['rnn', 'gru', 'lstm'])}(8, layers={pick([1, 2])})"


def _positions(pick):
    rotary = f"rotary(4, base=30, interleaved={pick(['true', 'false'])})"
    return pick(["positions(learned)", "positions(sinusoidal)", rotary])


def _each_step(pick):
    return pick(
        [
            *("layernorm", "rmsnorm", "groupnorm(2, eps=0.01)", "batchnorm", "dropout", "prelu"),
            *("scale -> shift", "rmsnorm(head_size=4)", "token_type(2)"),
            *("dense(16) -> gelu -> dense(8)", "mul(sigmoid, dense(8))", "rescale(2, offset=1)"),
            "attend(dense(8), dense(4), dense(4), heads=4, causal=true)",
        ]
    )


def causal_source(seed):
    pick = random.Random(seed).choice
    kinds = pick([[_attention, _positions], [_cell, _window], [_attention, _cell, _window]])
    lines, length = [], pick([5, 8, 12, 19])
    if has_encoder := seed % 4 == 0:
        encoder = pick(["attention(2)", "gru(4, bidirectional=true)", "conv(8, 3, padding=same)"])
        lines += [
            f"source: input tokens(11, {VOCABULARY})",
            f"memory: {{ embedding(8) -> {encoder} }}",
        ]
    lines += [f"text: input tokens({length}, {VOCABULARY})", "words: embedding(8)"]
    for _ in range(pick([2, 3, 4])):
        layer = pick([*kinds, *kinds, _positions, _each_step])(pick)
        lines.append(pick([layer, f"add(identity, {layer})"]))
        if has_encoder:
            reading = [
                "attention(2, over=memory)",
                "mul(identity, memory -> global_avgpool(keep=true))",
            ]
            lines.append(f"add(identity, {pick(reading)})")
    head = pick([f"dense({VOCABULARY})", "layernorm -> dense(8) -> unembed(words)"])
    return "network Causal {\n" + "\n".join([*lines, head + pick(["", " -> softmax"])]) + "\n}"


def lively_weights(program, seed):
    """Large enough that every earlier token matters, and with no bias at 0."""
    generator = np.random.default_rng(seed)
    return {
        name: generator.uniform(0.5, 1.5, weight.shape)
        if name.endswith("running_var")
        else generator.normal(0, 0.45, weight.shape)
        for name, weight in program.weights.items()
    }


def causal_models(seed, **options):
    """One with the cache, and one on the plain path."""
    network = dlfc.parse(causal_source(seed))
    weights = lively_weights(network.program, seed)
    return network.compile(weights, **options), network.compile(weights, optimize=False)
