"""The explorer's attention, gates, lens and next tokens are those of PyTorch and `transformers`."""

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

import dlfc
from dlfc.viz.explorer import Page
from support.explorer_data import BYTE_ERROR, attention_of, check_guesses, history_of

SIZES = {"hidden_size": 32, "num_attention_heads": 4, "num_hidden_layers": 3}
TEXT = {**SIZES, "vocab_size": 50, "max_position_embeddings": 64, "initializer_range": 0.3}
DECODER = {**TEXT, "bos_token_id": None, "eos_token_id": None}
GROUPED = {**DECODER, "intermediate_size": 48, "num_key_value_heads": 2}
IDS = np.random.default_rng(0).integers(2, 50, (1, 13))
# Each class with its config, its blocks, and all that follows them.
LANGUAGE_MODELS = {
    "GPT2LMHeadModel": (DECODER, "transformer.h", ("transformer.ln_f", "lm_head")),
    "LlamaForCausalLM": (GROUPED, "model.layers", ("model.norm", "lm_head")),
    "MistralForCausalLM": (
        {**GROUPED, "sliding_window": 4},
        "model.layers",
        ("model.norm", "lm_head"),
    ),
    "Qwen3ForCausalLM": ({**GROUPED, "head_dim": 8}, "model.layers", ("model.norm", "lm_head")),
    "BertForMaskedLM": ({**TEXT, "intermediate_size": 48}, "bert.encoder.layer", ("cls",)),
}


@pytest.fixture(autouse=True)
def no_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def saved(name, config, folder):
    kind = getattr(transformers, name)
    theirs = kind(kind.config_class(**config, attn_implementation="eager")).eval()
    for weight in theirs.parameters():
        if weight.ndim == 1:  # or each norm would be like the others
            weight += 0.3 * torch.randn_like(weight)
    theirs.save_pretrained(folder)
    return theirs, dlfc.load(folder).compile()


def check_attention(ours, x, data, wanted):
    for exact, shown, weights in zip(ours.attention(x), attention_of(data), wanted, strict=True):
        np.testing.assert_allclose(exact, weights[0], atol=1e-4)
        np.testing.assert_allclose(shown, weights[0], atol=BYTE_ERROR)


def check_language_model(ours, x, theirs, ids, blocks, head):
    blocks, states = theirs.get_submodule(blocks), []
    blocks[0].register_forward_pre_hook(lambda _, inputs: states.append(inputs[0]))
    for block in blocks:
        block.register_forward_hook(
            lambda _, __, y: states.append(y[0] if isinstance(y, tuple) else y)
        )
    result = theirs(torch.as_tensor(ids), output_attentions=True)
    data = ours.explore(x).data
    check_attention(ours, x, data, result.attentions)
    check_guesses(data["next"]["final"], result.logits[0], data["next"]["temperatures"])
    head = torch.nn.Sequential(*map(theirs.get_submodule, head))
    for row, state in zip(data["next"]["lens"], states, strict=True):
        check_guesses(row["guesses"], head(state)[0])
    return data


@pytest.mark.parametrize("name", LANGUAGE_MODELS)
def test_a_random_language_model(name, tmp_path):
    config, blocks, head = LANGUAGE_MODELS[name]
    theirs, ours = saved(name, config, tmp_path)
    data = check_language_model(ours, IDS, theirs, IDS, blocks, head)
    assert data["next"]["causal"] == (name != "BertForMaskedLM")
    assert data["next"]["stream"]


def test_gpt2_on_32_tokens(tmp_path):
    repository = "openai-community/gpt2"
    try:
        hf_hub_download(repository, "model.safetensors")
    except (LocalEntryNotFoundError, HfHubHTTPError) as error:
        pytest.skip(f"{repository} cannot be fetched from Hugging Face: {type(error).__name__}")
    text = (
        "The animal didn't cross the street because it was too tired. "
        "When Mary and John went to the store to buy some fresh milk, John gave a drink to"
    )
    ids = transformers.AutoTokenizer.from_pretrained(repository)([text])["input_ids"]
    assert len(ids[0]) == 32
    theirs = transformers.GPT2LMHeadModel.from_pretrained(repository, attn_implementation="eager")
    ours = dlfc.load(f"hf:{repository}").compile()
    data = check_language_model(ours, text, theirs, ids, *LANGUAGE_MODELS["GPT2LMHeadModel"][1:])
    assert data["next"]["names"][str(data["next"]["final"][-1]["ids"][0])] == "␣Mary"
    Page(data).save(tmp_path / "gpt2.html")
    assert (tmp_path / "gpt2.html").stat().st_size < 10e6


def test_a_vision_transformer(tmp_path):
    config = {**SIZES, "image_size": 24, "patch_size": 8, "initializer_range": 0.3}
    theirs, ours = saved("ViTForImageClassification", config | {"intermediate_size": 48}, tmp_path)
    x = torch.randn(1, 3, 24, 24)
    data = ours.explore(x.numpy()).data
    check_attention(ours, x.numpy(), data, theirs(x, output_attentions=True).attentions)
    assert ours.attention(x.numpy()).keys()[:3] == ["[class]", "patch 0, 0", "patch 0, 1"]


def test_cross_attention():
    theirs = torch.nn.MultiheadAttention(8, 2, batch_first=True)
    theirs.in_proj_bias.normal_()
    inputs = "a: input sequence(3, 8); b: input sequence(5, 8)"
    source = f"network N {{ {inputs}; a -> x: attention(2, over=b) }}"
    weights = {f"x.o_proj.{key}": value for key, value in theirs.out_proj.state_dict().items()}
    for part, w, b in zip(
        "qkv", theirs.in_proj_weight.chunk(3), theirs.in_proj_bias.chunk(3), strict=True
    ):
        weights |= {f"x.{part}_proj.weight": w, f"x.{part}_proj.bias": b}
    ours, a, b = dlfc.parse(source).compile(weights), torch.randn(1, 3, 8), torch.randn(1, 5, 8)
    x = {"a": a.numpy(), "b": b.numpy()}
    check_attention(ours, x, ours.explore(x).data, [theirs(a, b, b, average_attn_weights=False)[1]])


def stepped(kind, weights, x, reverse):
    """PyTorch's own cell gives the states. The gates are those of its documentation."""
    cell = getattr(torch.nn, f"{kind.upper()}Cell")(x.shape[1], 5)
    cell.load_state_dict(weights)
    h, c, steps = torch.zeros(5), torch.zeros(5), []
    for step in x.flip(0) if reverse else x:
        a, e = cell.weight_ih @ step + cell.bias_ih, cell.weight_hh @ h + cell.bias_hh
        if kind == "lstm":
            (i, f, g, o), (h, c) = (a + e).chunk(4), cell(step, (h, c))
            found = {"i": i.sigmoid(), "f": f.sigmoid(), "g": g.tanh(), "o": o.sigmoid(), "c": c}
        elif kind == "gru":
            (r, z, _), h = (a + e).sigmoid().chunk(3), cell(step, h)
            found = {"r": r, "z": z, "n": (a[10:] + r * e[10:]).tanh()}
        else:
            found, h = {}, cell(step, h)
        steps.append(found | {"h": h})
    steps = steps[::-1] if reverse else steps
    return {name: torch.stack([step[name] for step in steps]) for name in steps[0]}


@pytest.mark.parametrize("final", ["false", "true"])
@pytest.mark.parametrize("kind", ["rnn", "gru", "lstm"])
def test_stacked_cells_in_both_directions(kind, final):
    theirs = getattr(torch.nn, kind.upper())(4, 5, num_layers=2, bidirectional=True)
    table, state = torch.randn(50, 4), theirs.state_dict()
    layer = f"c: {kind}(5, layers=2, bidirectional=true, final={final})"
    network = dlfc.parse(f"network N {{ input tokens(20, 50); e: embedding(4) -> {layer} }}")
    ours = network.compile({"e.weight": table} | {f"c.{key}": w for key, w in state.items()})
    cells, x = iter(ours.explore(IDS).data["gates"]), table[IDS[0]]
    for level in range(2):
        outputs = []
        for suffix in (f"_l{level}", f"_l{level}_reverse"):
            own = {key.removesuffix(suffix): w for key, w in state.items() if key.endswith(suffix)}
            cell = next(cells)
            assert (cell["level"], cell["reverse"]) == (level, "reverse" in suffix)
            found, wanted = history_of(cell), stepped(kind, own, x, cell["reverse"])
            assert found.keys() == wanted.keys()
            for name, values in wanted.items():
                np.testing.assert_allclose(found[name], values, atol=1e-5)
            outputs.append(wanted["h"])
        x = torch.cat(outputs, 1)
    np.testing.assert_allclose(x, theirs(table[IDS[0]])[0], atol=1e-5)
