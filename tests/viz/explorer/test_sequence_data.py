"""What the explorer's page holds for a network on sequences."""

from base64 import b64decode

import numpy as np
import pytest

import dlfc
from dlfc.compiler.base.diagnostics import Error
from dlfc.viz.explorer import attention, sample
from support.explorer_data import BYTE_ERROR, attention_of, check_guesses, history_of

IDS = [[3, 1, 4, 1, 5, 9, 2]]
SELF = "attention(2, causal=true)"
MLP = "dense(16) -> gelu -> dense(8)"
NORMED_HEAD = "n: layernorm -> unembed(e)"
# Ways to write one block, each with a head.
STYLES = {
    "pre-norm": (
        f"add(identity, layernorm -> {SELF}); add(identity, layernorm -> {MLP})",
        NORMED_HEAD,
    ),
    "post-norm": (
        f"add(identity, {SELF}) -> layernorm; add(identity, {MLP}) -> layernorm",
        "unembed(e)",
    ),
    "parallel": (
        f"add(identity, rmsnorm -> {SELF}, rmsnorm -> {MLP})",
        f"{NORMED_HEAD} -> softmax",
    ),
    "by hand": (
        "add(identity, attend(dense(8), dense(8), dense(8), causal=true)) -> dropout(0.1)",
        "a: dense(8) -> relu -> b: dense(11)",
    ),
    "embedding again": (
        f"add(identity, {SELF}); add(identity, e); add(identity, {MLP})",
        NORMED_HEAD,
    ),
    "convolutions": ("add(identity, conv(8, 3, padding=causal) -> relu)", "d: dense(11)"),
    "no shortcut": ("conv(8, 2, padding=causal) -> tanh", "d: conv(11, 1)"),
    "cells": ("gru(8)", "d: dense(11)"),
    "last step": (f"add(identity, {SELF})", "take(last) -> d: dense(11)"),
}


def network(body, length=12):
    return dlfc.parse(f"network N {{ input tokens({length}, 11); e: embedding(8); {body} }}")


def lively(net):
    """With weights that are large, and norms that differ from each other."""
    generator = np.random.default_rng(0)
    weights = net.program.weights.items()
    return net.compile({name: generator.normal(0, 0.6, w.shape) for name, w in weights})


@pytest.mark.parametrize(
    "style", [x if x == "post-norm" else pytest.param(x, marks=pytest.mark.slow) for x in STYLES]
)
def test_the_lens_shows_what_the_network_without_its_later_blocks_says(style):
    block, head = STYLES[style]

    def with_blocks(count):
        return network(
            f"{'; '.join([block] * count or ['identity'])}; {head.removesuffix(' -> softmax')}"
        )

    model = lively(network(f"{block}; {block}; {block}; {head}"))
    found = model.explore(IDS).data["next"]
    assert len(found["lens"]) == 4
    assert found["stream"] == (style not in ("no shortcut", "cells"))
    for count, row in enumerate(found["lens"]):
        shorter = with_blocks(count)
        scores = shorter.compile({key: model.weights[key] for key in shorter.program.weights})(IDS)
        check_guesses(row["guesses"], scores.reshape(-1, 11))
    check_guesses(found["final"], scores.reshape(-1, 11), found["temperatures"])


@pytest.mark.parametrize(
    ("body", "names"),
    [
        (f"dropout(0.1); h: repeat 2 {{ add(identity, {SELF}) }}", ["e", "h.0", "h.1"]),
        ("c: lstm(6, layers=2)", ["c, level 0", "c, level 1"]),
        ("lstm(6)", []),
    ],
)
def test_the_rows_of_the_lens_are_named_as_the_source_names_them(body, names):
    lens = network(f"{body}; dense(11)").compile().explore(IDS).data["next"]["lens"]
    assert [row["name"] for row in lens] == names


@pytest.mark.parametrize(
    "body", [f"positions(learned) -> {SELF}", "lstm(8)", "conv(8, 3, padding=causal)"]
)
@pytest.mark.parametrize("ids", [None, [[3]], IDS])
def test_decode_is_the_last_pass_and_changes_no_score(body, ids):
    data = lively(network(f"{body} -> dense(11)")).explore(ids).data
    decode = data["passes"][-1]
    assert decode["name"] == "decode"
    assert decode["difference"] < 1e-5
    assert decode["after"]["macs"] * 12 == decode["before"]["macs"]
    # Keys and values of 12×8; h and c of 8; two steps of 8
    wanted = {"p": 2 * 12 * 8, "l": 2 * 8, "c": 2 * 8}[body[0]]
    assert sum(state["bytes"] for state in data["cache"]["states"]) == 4 * wanted


def test_decode_says_why_it_refuses_and_is_absent_from_a_classifier():
    data = network("flatten -> dense(11)", length=7).compile().explore(IDS).data
    assert "no rule for one step at a time" in data["passes"][-1]["refusals"][0]["reason"]
    assert data["cache"] is None
    assert data["next"]["first"] == 6
    data = network("lstm(4, final=true) -> dense(2)").compile().explore(IDS).data
    assert "decode" not in [each["name"] for each in data["passes"]]
    assert data["next"] is None


def test_a_long_text_is_read_whole_and_shown_in_part():
    ids = np.random.default_rng(0).integers(0, 11, (1, 300))
    model = lively(network(f"c: gru(8) -> add(identity, a: {SELF}) -> dense(11)", length=300))
    data, values = model.explore(ids).data, model.activations(ids)
    wanted = values["a.attend.weights"][0, :, :256, :256]
    np.testing.assert_allclose(attention_of(data)[0], wanted, atol=BYTE_ERROR)
    np.testing.assert_allclose(history_of(data["gates"][0])["h"], values["c"][0, :256], atol=1e-5)
    assert data["next"]["first"] == 300 - 64
    check_guesses(data["next"]["final"], model(ids)[0, -64:], data["next"]["temperatures"])
    check_guesses(data["next"]["lens"][-1]["guesses"], model(ids)[0, -64:])


def test_a_text_whose_scores_would_not_fit_is_refused_before_it_runs():
    model = network(f"{SELF} -> dense(11)", length=20_000).compile()
    with pytest.raises(Error, match="cannot follow 20,000 tokens"):
        model.explore(np.zeros((1, 20_000), int))


def test_a_large_image_keeps_every_key_and_a_lattice_of_queries(monkeypatch):
    monkeypatch.setattr(attention, "MOST_WEIGHTS", 2 * 25 * 7)
    body = "conv(8, 2, stride=2) -> as_sequence -> class_token -> a: attention(2)"
    model = dlfc.parse(
        f"network N {{ input image(8, 12, gray); rescale(1/99) -> {body} }}"
    ).compile()
    x = np.random.default_rng(0).integers(0, 256, (1, 1, 8, 12))
    data, rows = model.explore(x).data, [0, 1, 3, 5, 13, 15, 17]
    assert data["attention"]["layers"][0]["rows"] == rows
    wanted = model.activations(x)["a.attend.weights"][0][:, rows]
    np.testing.assert_allclose(attention_of(data)[0], wanted, atol=BYTE_ERROR)


def test_the_gates_of_a_forecaster_follow_its_standardized_input(tmp_path):
    rows = 500 + 40 * np.sin(np.arange(200) / 3)
    (tmp_path / "t.csv").write_text("load\n" + "\n".join(map(str, rows)))
    model = dlfc.parse(
        "network N { input sequence(6, 1); c: gru(3) -> take(last) -> dense(1) }"
    ).compile()
    model.fit(dlfc.Data(tmp_path / "t.csv"), steps=2)
    assert model.record.input_scaling
    x = rows[:6].reshape(1, 6, 1)
    found = history_of(model.explore(x).data["gates"][0])["h"]
    np.testing.assert_allclose(found, model.activations(x)["c"][0], atol=1e-5)


def test_steps_after_a_stride_are_numbered_and_not_named():
    model = network(f"conv(8, 2, stride=2) -> {SELF}", length=6).compile()
    assert model.attention([[7, 8, 9, 7, 8, 9]]).keys() == ["0", "1", "2"]


@pytest.mark.parametrize(("budget", "steps"), [(2**15, [1, 1]), (2**14, [1, 2]), (2**10, [3, 16])])
def test_a_deep_network_s_maps_are_subsampled_to_fit(monkeypatch, budget, steps):
    monkeypatch.setattr(sample, "MAP_BYTES", budget)
    model, ids = lively(network("d: dense(256); repeat 2 { tanh }", 40)), [[3, 1, 4, 1, 5] * 8]
    layers = model.explore(ids).data["sample"]["layers"]
    assert sum(len(b64decode(layer["cells"])) for layer in layers.values()) <= budget
    assert layers["d"]["steps"] == steps
    kept = model.activations(ids)["d"][0, :: steps[0], :: steps[1]]
    cells = np.frombuffer(b64decode(layers["d"]["cells"]), np.int8).reshape(kept.shape)
    np.testing.assert_allclose(cells, 127 * kept / np.abs(kept).max(), atol=0.51)
