"""A Hugging Face checkpoint goes through dlfc and out as PyTorch source, with the same results."""

import pytest
import torch
import transformers

import dlfc
from support.command_line import dlfc_command
from support.pytorch_exports import DEVICE, loaded

SIZES = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 3}
TEXT = {**SIZES, "vocab_size": 30, "max_position_embeddings": 16, "initializer_range": 0.3}
TEXT |= {"bos_token_id": None, "eos_token_id": None}
WIDE = {"intermediate_size": 24}
CASES = {
    "GPT2LMHeadModel": {**TEXT, "scale_attn_by_inverse_layer_idx": True},
    "Qwen3ForCausalLM": {**TEXT, **WIDE, "num_key_value_heads": 1, "head_dim": 4},
    "BertForMaskedLM": TEXT | WIDE,
    "RobertaForSequenceClassification": TEXT | WIDE,
    "ViTForImageClassification": {**SIZES, **WIDE, "image_size": 16, "patch_size": 8},
    "ResNetForImageClassification": {
        "embedding_size": 8,
        "hidden_sizes": [8, 16],
        "depths": [2, 2],
    },
}


@pytest.mark.parametrize("name", CASES)
def test_the_export_matches_transformers(tmp_path, name):
    torch.manual_seed(0)
    kind = getattr(transformers, name)
    original = kind(kind.config_class(**CASES[name])).eval()
    original.save_pretrained(tmp_path)
    dlfc_command("export", tmp_path, "-o", tmp_path / "net.py")
    net = dlfc.load(tmp_path)
    module = loaded((tmp_path / "net.py").read_text(), net.compile(optimize=False).weights)
    (source,) = net.program.inputs.values()
    x = torch.randint(2, 30, (2, 9)) if source.tokens else torch.randn(2, *source.shape)
    torch.testing.assert_close(module(x.to(DEVICE)).cpu(), original(x).logits, atol=1e-4, rtol=1e-4)
