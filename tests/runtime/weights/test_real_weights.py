"""Pretrained networks from Hugging Face, unchanged, on real photographs and a real sentence."""

import json
import re
from pathlib import Path

import huggingface_hub
import matplotlib
import numpy as np
import pytest
import sklearn.datasets
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from safetensors.numpy import load_file

import dlfc
from support.command_line import dlfc_command
from support.networks import EXAMPLES

PORTRAIT = Path(matplotlib.get_data_path()) / "sample_data" / "grace_hopper.jpg"
PALACE = Path(sklearn.datasets.__file__).parent / "images" / "china.jpg"


def downloaded(repository, file):
    try:
        return huggingface_hub.hf_hub_download(repository, file)
    except (LocalEntryNotFoundError, HfHubHTTPError) as error:
        pytest.skip(f"{repository} cannot be fetched from Hugging Face: {type(error).__name__}")


@pytest.mark.parametrize(
    ("name", "photo", "number", "title", "probability"),  # as PyTorch gives them
    [
        ("resnet18", PORTRAIT, 457, "bow tie", 0.60),
        ("resnet50", PORTRAIT, 652, "military uniform", 0.78),
        ("resnet50", PALACE, 698, "palace", 1.00),
    ],
)
def test_photograph(name, photo, number, title, probability):
    weights = downloaded(f"timm/{name}.a1_in1k", "model.safetensors")
    classes = downloaded("microsoft/resnet-50", "config.json")
    result = dlfc_command(
        "run", EXAMPLES / f"{name}.dl", photo, "--weights", weights, "--classes", classes
    )
    best = re.search(r"([\d.]+) +class (\d+) +(.*)", result.stdout)
    assert (round(float(best[1]), 2), int(best[2])) == (probability, number)
    assert best[3].startswith(title)
    assert "to 224×224 (bicubic)" in result.stderr


def test_a_language_model_gives_the_next_token_that_transformers_gives():
    weights = downloaded("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors")
    model = dlfc.load(EXAMPLES / "smollm2.dl").compile(weights)
    prompt = [504, 1463, 282, 8844, 5115, 5634, 351]  # The history of neural networks begins with
    whole, start = model([prompt, prompt[:3]])
    probabilities = np.exp(whole[-1] - whole[-1].max())
    probabilities /= probabilities.sum()
    assert (probabilities.argmax(), round(float(probabilities.max()), 3)) == (260, 0.628)  # " the"
    np.testing.assert_allclose(start[:3], whole[:3], atol=1e-4 * np.abs(whole).max())


def test_a_language_model_continues_a_text_as_transformers_does():
    for name in ("tokenizer.json", "generation_config.json", "model.safetensors"):
        weights = downloaded("HuggingFaceTB/SmolLM2-135M-Instruct", name)
    model = dlfc.load(EXAMPLES / "smollm2.dl").compile(weights)
    continuation = model.generate("The history of neural networks begins with", 12, temperature=0)
    assert continuation == " the work of Claude Shannon in the 1940"
    assert model.record.tokenizers[0].ends == (2,)


def from_gpt2(checkpoint):
    """GPT-2 stores each matrix transposed, and those of q, k and v side by side. No check of shapes
    would notice if the square `attn.c_proj` were left as it is."""
    names = {"attn.c_proj": "attn.o_proj", "mlp.c_fc": "fc", "mlp.c_proj": "proj"}
    weights = {}
    for stored, array in checkpoint.items():
        name = stored.removeprefix("transformer.")
        if "c_attn" in name:
            for letter, part in zip("qkv", np.split(array.T, 3), strict=True):
                weights[name.replace("c_attn", f"{letter}_proj")] = part
        elif theirs := next((each for each in names if each in name), None):
            weights[name.replace(theirs, names[theirs])] = array.T
        elif not name.endswith("attn.bias"):  # that is its causal mask
            weights[name] = array
    return weights


def test_gpt2_is_refused_as_it_is_stored_and_continues_a_text_once_it_is_rearranged():
    checkpoint = downloaded("distilbert/distilgpt2", "model.safetensors")
    ids = json.loads(Path(downloaded("distilbert/distilgpt2", "vocab.json")).read_bytes())
    net = dlfc.load(EXAMPLES / "gpt2.dl", {"depth": 6})
    with pytest.raises(dlfc.Error):
        net.compile(checkpoint)
    prompt = [464, 2106, 286, 17019, 7686, 6140, 351]  # The history of neural networks begins with
    greedy = " the discovery of the first neural network , the first neural network"
    following = [ids[word if word == "," else f"Ġ{word}"] for word in greedy.split()]
    (scores,) = net.compile(from_gpt2(load_file(checkpoint)))([prompt + following[:-1]])
    assert scores[len(prompt) - 1 :].argmax(-1).tolist() == following
