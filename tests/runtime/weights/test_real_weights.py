"""Pretrained networks from Hugging Face, unchanged, on real photographs and a real sentence."""

import re
from pathlib import Path

import huggingface_hub
import matplotlib
import numpy as np
import pytest
import sklearn.datasets
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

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
