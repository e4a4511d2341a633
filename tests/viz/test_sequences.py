"""Tables, equations, diagrams and the explorer, for networks on sequences."""

import json

import numpy as np
import pytest

import dlfc
from dlfc.compiler.analysis.receptive_field import placed_fields
from dlfc.viz.diagram import draw
from dlfc.viz.diagram.model.choices import ViewBuilder
from dlfc.viz.diagram.model.steps import source_steps
from dlfc.viz.diagram.model.view import OUTSIDE, close_up_view
from dlfc.viz.explorer.sample import Sample, sample_data
from dlfc.viz.reports.summary import FORMATS
from dlfc.viz.reports.summary.equations import equations
from dlfc.viz.reports.summary.table import LayerTable
from support.drawn_networks import program
from support.geometry import groups, words
from support.networks import EXAMPLES, network
from support.random_sequences import random_sequence_source

START = "input tokens(12, 9); words: embedding(4)"
FIELDS = {
    "dense(4) -> rmsnorm -> groupnorm(1) -> positions(learned) -> rotary(2)": [1],
    "conv(4, 3, padding=same) -> conv(4, 2, padding=causal, dilation=3)": [6],
    "gru(3)": "past",
    "gru(3) -> conv(4, 5, padding=same)": "past+2",
    "conv(4, 3, padding=same) -> attention(2, causal=true)": "past+1",
    "conv(4, 3, padding=causal) -> attention(2, causal=true)": "past",
    "lstm(3, bidirectional=true)": "all",
    "attention(2)": "all",
    "rnn(3, final=true)": "all",
    "global_avgpool": "all",
}


@pytest.mark.parametrize(("body", "field"), FIELDS.items())
def test_the_field_of_a_sequence(body, field):
    assert network(f"{START}; {body}").summary().to_dict()["layers"][-1]["receptive_field"] == field


@pytest.mark.parametrize("body", [body for body, field in FIELDS.items() if field != "all"])
def test_a_step_changes_with_exactly_the_tokens_at_the_ends_of_its_field(body):
    net, step = network(f"{START}; {body}"), 6
    model, tokens = net.compile(optimize=False), np.arange(12)[np.newaxis] % 8
    changed = np.where(np.eye(12, dtype=bool), 8, tokens)
    seen = np.flatnonzero(np.abs(model(changed) - model(tokens))[:, step].max(axis=1) > 1e-5)
    (field,) = placed_fields(net.program.graph)[net.program.outputs["output"].result]
    first, last = field.at(step)
    assert (seen[0], seen[-1]) == (0 if field.open_before else first, last)


def test_attention_over_another_input_leaves_a_decoder_causal():
    layers = dlfc.load(EXAMPLES / "transformer.dl").summary().to_dict()["layers"]
    assert layers[-1]["receptive_field"] == "past"


@pytest.mark.parametrize("name", ["gpt2", "smollm2", "transformer", "vit_b16"])
def test_the_default_rows_open_one_block_and_still_add_up(name):
    rows = LayerTable(program(name), None, False).shown_rows()
    assert 1 <= sum(row.kind == "attend" for row in rows) <= 3
    assert sum(row.params for row in rows) == program(name).params
    assert sum(row.macs for row in rows) == program(name).macs


def test_a_tied_table_is_shown_as_shared_and_the_cache_is_added_up(monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    text = " ".join(dlfc.load(EXAMPLES / "gpt2.dl").summary(explain=True).format().split())
    assert "unembed(wte) 1024×50257 shared" in text
    assert "KV cache 72 KiB for each token" in text  # 12 layers × 2 × 768 × 4 bytes
    assert "[768 → 768 → 3072 → 768] 12 times → 50257" in text


def test_stacked_cells_each_add_to_the_depth():
    facts = json.loads(network(f"{START}; lstm(5, layers=3) -> dense(2)").summary().format("json"))
    assert (facts["depth"], facts["widths"]) == (4, [5, 5, 5, 2])


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("positions(learned)", r"z^{(0)} + P^{(2)}"),
        ("positions(sinusoidal)", r"\sin(t / 10000^{2i/D})"),
        ("unembed(words)", r"z^{(0)} {E^{(1)}}^\top"),
        ("attention(2, causal=true)", r"{CausalAttention}_{2}(z^{(1)}, z^{(2)}, z^{(3)})"),
        ("rotary(2, interleaved=true)", r"x_{t,2i} \cos\theta - x_{t,2i+1} \sin\theta"),
        ("lstm(5)", r"W^{(1)} \in \mathbb{R}^{20 \times 4},\ U^{(1)} \in \mathbb{R}^{20 \times 5}"),
        ("gru(5, layers=2)", r"{\operatorname{GRU}}^{(1,2)}(z^{(1,1)})"),
        ("rnn(5, bidirectional=true, final=true)", r"(z^{(0)})}_{\text{first}}\bigr]"),
        ("class_token", r"\begin{bmatrix} k^{(2)} \\ z^{(0)} \end{bmatrix}"),
        ("take(last)", r"{z^{(0)}}_{\text{last}}"),
        ("rmsnorm", r"\sum_k x_k^2 + \varepsilon"),
    ],
)
def test_equations(body, expected):
    net = network(f"{START}; {body}")
    assert expected in "\n".join(equations(net.program))
    assert net.summary(explain=True).format("latex").isascii()


def test_cards_say_what_the_layer_is_and_not_what_its_last_op_is():
    assert {"conv 3, 100", "tokens"} <= set(words(draw(program("text_cnn")).picture))
    assert {"lstm 64", "bidirectional, final"} <= set(words(draw(program("bilstm")).picture))
    assert "12 heads, causal" in words(draw(program("gpt2")).picture)


def test_decoders_fold_and_only_cross_attention_reads_the_encoder():
    steps = source_steps(program("transformer"))
    decoder = next(part for part in ViewBuilder(steps).tree if part.name == "decoder")
    assert decoder.count == 6
    memory, *inside = close_up_view(decoder.first, decoder.first.level + 1, steps)
    assert memory.part.name == "encoder"
    assert [x.part.name for x in inside if 0 in x.sources] == ["decoder.0.attention2"]
    assert [x.part.name for x in inside if OUTSIDE in x.sources] == [
        "decoder.0.attention1",
        "decoder.0.add1",
    ]


def test_the_explorer_follows_a_short_sample_of_tokens(tmp_path):
    net = network(f"{START}; gru(4) -> attention(2, rotary_base=100) -> take(last) -> dense(2)")
    model = net.compile()
    model.explore([[1, 2, 3], [4, 5, 6, 7, 8]]).save(tmp_path / "page.html")
    assert '"shape":[1,3,4]' in (tmp_path / "page.html").read_text("utf-8").replace(" ", "")
    values = {name: batch[0] for name, batch in model.activations([[1, 2, 3]]).items()}
    data = sample_data(net.program, model.weights, Sample("three", values))
    assert data["inputs"]["input"]["shape"] == (1, 3, 1)
    assert data["layers"]["gru1"]["field"][0]["open_before"]


@pytest.mark.parametrize("seed", range(12))
def test_random_networks_have_every_table_and_a_card_for_each_layer(seed):
    net = dlfc.parse(random_sequence_source(seed))
    for name in FORMATS:
        assert "embedding" in net.summary(explain=True, depth=9).format(name)
    assert net.summary(explain=True).format("latex").isascii()
    cards = groups(draw(net.program, depth=0).picture, "card")
    assert sorted(layer for card in cards for layer in card.layers) == sorted(net.program.layers)
