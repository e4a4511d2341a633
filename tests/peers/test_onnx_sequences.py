"""Modules on sequences, through both of PyTorch's exporters and through `from_torch`."""

import numpy as np
import pytest
import torch
import transformers

import dlfc
from dlfc.runtime.backends.onnx.import_check import check_import
from support.sequence_modules import MODULES, ROWS, WIDTH, export, made, samples

pytestmark = pytest.mark.filterwarnings("ignore")
# PyTorch's newer exporter cannot leave the length of these open.
ONLY_FIXED = ("bilstm", "bigru", "rnn", "birnn")
CASES = [
    *((name, False, batch) for name in MODULES for batch in (None, 1, 2)),
    *((name, True, 2 if name in ONLY_FIXED else None) for name in MODULES),
]
# Tracing writes the length into the reshapes of `nn.MultiheadAttention`.
TRACED_LENGTH = ("encoder", "causal_encoder")


def assert_agree(network, module, x):
    with torch.no_grad():
        wanted = module(x).numpy()
    found = network.compile(optimize=False)(x.numpy())
    assert np.abs(found - wanted).max() <= 1e-4 * np.abs(wanted).max()


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize(("name", "dynamo", "batch"), CASES)
def test_an_export_gives_the_modules_count_and_results(name, dynamo, batch, tmp_path):
    module, path = made(name), tmp_path / "net.onnx"
    export(name, path, dynamo, batch)
    is_open = not batch and not MODULES[name][1] and (dynamo or name not in TRACED_LENGTH)
    has_table = "gpt" in name or "encoder" in name
    network = dlfc.load(path, {"length": ROWS} if is_open and not has_table else {})
    folded_away = (ROWS - 7) * WIDTH if batch and "gpt" in name else 0  # the rows past the length
    assert network.program.params == count(module) - folded_away
    assert check_import(network.imported, network.imported.weights) is None
    assert len(network.imported.source.splitlines()) < 30
    for length in (1, 4, 7, ROWS) if is_open else (1, 4, 7):
        assert_agree(network, module, samples(name, 3, length))


@pytest.mark.parametrize("name", MODULES)
def test_a_module_keeps_its_count(name):
    module = made(name)
    network = dlfc.from_torch(module, samples(name, 2))
    assert network.program.params == count(module)
    assert_agree(network, module, samples(name, 3, 5))


class Pretrained(torch.nn.Module):
    def __init__(self, family, **fields):
        super().__init__()
        sizes = {"hidden_size": 16, "num_attention_heads": 4, "num_hidden_layers": 2}
        config = transformers.AutoConfig.for_model(
            family, vocab_size=23, intermediate_size=8, initializer_range=0.3, **sizes, **fields
        )
        self.model = transformers.AutoModel.from_config(config)

    def forward(self, input_ids, attention_mask=None):
        return self.model(input_ids, attention_mask=attention_mask, use_cache=False)[0]


@pytest.mark.parametrize(
    ("family", "fields", "written"),
    [
        ("llama", {"num_key_value_heads": 2}, "kv_heads=2, causal=true, rotary_base=10000"),
        ("bert", {}, "token_type(2)"),
        ("gpt2", {}, "gelu(approximate=true)"),
    ],
)
def test_a_model_of_transformers_loses_its_mask(family, fields, written, tmp_path):
    module, ids = Pretrained(family, **fields).eval(), samples("gpt", 2)
    axes = {0: "batch", 1: "length"}
    example = (ids, torch.ones_like(ids))
    torch.onnx.export(module, example, tmp_path / "net.onnx", dynamic_shapes=(axes, axes))
    network = dlfc.load(tmp_path / "net.onnx", {"length": ROWS})
    network.program.check_complete()
    assert written in network.imported.source
    assert check_import(network.imported, network.imported.weights) is None
    for length in (1, 5, ROWS):
        assert_agree(network, module, samples("gpt", 3, length))
