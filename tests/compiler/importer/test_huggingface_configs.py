"""Configs become source, or are refused by a field's name. `tests/peers` checks the numbers."""

import pytest

import dlfc
from dlfc.compiler.importer.huggingface import translate
from dlfc.compiler.importer.huggingface.config import Config
from dlfc.compiler.importer.huggingface.families import FAMILIES
from support.pretrained import SIZES

CLASSES = [family.prefix + head for family in FAMILIES for head in family.heads]


def translated(name, preprocessor=None, **fields):
    config = Config({"architectures": [name], **fields}, "config.json")
    return translate(config, None if preprocessor is None else Config(preprocessor, "pre.json"))


@pytest.mark.parametrize("name", CLASSES)
def test_every_class_has_short_source_without_warnings_and_a_name_for_each_weight(name):
    model = translated(name, {}, **SIZES, num_key_value_heads=1)
    net = dlfc.parse(model.source)
    assert (net.name, net.warnings) == (name, ())
    assert model.source.count("\n") < 50
    assert len(set(map(model.names.stored, net.program.weights))) == len(net.program.weights)


LLAMA_70B = {
    "hidden_size": 8192,
    "intermediate_size": 28672,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
    "num_hidden_layers": 80,
    "vocab_size": 128256,
    "max_position_embeddings": 131072,
}
LLAMA_405B = LLAMA_70B | {
    "hidden_size": 16384,
    "intermediate_size": 53248,
    "num_attention_heads": 128,
    "num_hidden_layers": 126,
}


@pytest.mark.parametrize(
    ("name", "fields", "published"),
    [
        ("GPT2LMHeadModel", {}, 124_439_808),
        ("BertModel", {}, 109_482_240),
        ("ViTForImageClassification", {"num_labels": 1000}, 86_567_656),
        ("ResNetForImageClassification", {"num_labels": 1000}, 25_557_032),
        ("MistralForCausalLM", {}, 7_241_732_096),
        ("LlamaForCausalLM", LLAMA_70B, 70_553_706_496),
        ("LlamaForCausalLM", LLAMA_405B, 405_853_388_800),
    ],
)
def test_published_counts(name, fields, published):
    assert dlfc.parse(translated(name, **fields).source).program.params == published


YARN = {"rope_type": "yarn", "factor": 4}


@pytest.mark.parametrize(
    ("name", "fields", "named"),
    [
        ("T5Model", {"model_type": "t5"}, "T5Model of the type t5"),
        ("BertForMultipleChoice", {}, "BertForMultipleChoice"),
        ("LlamaForCausalLM", {"model_type": "gemma"}, "gemma"),
        ("Custom", {"auto_map": {"AutoModel": "evil.Model"}}, "auto_map.*never runs"),
        ("LlamaModel", {"quantization_config": {"bits": 4}}, "quantization_config"),
        ("LlamaModel", {"rope_scaling": {"type": "longrope"}}, "rope_scaling.type.*longrope"),
        ("LlamaModel", {"rope_scaling": {"type": "linear"}}, "has no `rope_scaling.factor`"),
        ("LlamaModel", {"rope_parameters": YARN | {"truncate": False}}, "truncate"),
        ("LlamaModel", {"rope_parameters": {"full_attention": YARN}}, "rope_parameters"),
        ("LlamaModel", {"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ("LlamaModel", {"hidden_act": "xielu"}, "hidden_act.*xielu"),
        ("LlamaModel", {"is_causal": False}, "is_causal"),
        ("Qwen2Model", {"layer_types": ["chunked_attention"] * 32}, "layer_types"),
        ("Qwen2Model", {"layer_types": ["sliding_attention"] * 32}, "no `sliding_window`"),
        ("MistralModel", {"layer_types": ["full_attention"] * 32}, "layer_types"),
        ("GPT2Model", {"add_cross_attention": True}, "add_cross_attention"),
        ("BertModel", {"position_embedding_type": "relative_key"}, "position_embedding_type"),
        ("BertModel", {"pruned_heads": {"0": [1]}}, "pruned_heads"),
        ("BertForMaskedLM", {"tie_word_embeddings": False}, "tie_word_embeddings"),
        ("BertForSequenceClassification", {"id2label": {"1": "a", "2": "b"}}, "id2label"),
        ("ResNetModel", {"layer_type": "preactivation"}, "layer_type"),
        ("ResNetModel", {"depths": [1]}, "depths"),
    ],
)
def test_what_would_change_the_arithmetic_is_refused_by_name(name, fields, named):
    with pytest.raises(dlfc.Error, match=f"(?s){named}"):
        translated(name, **fields)


@pytest.mark.parametrize("value", ["8\nlet x = 1", True, -1, 0, 2.5, 2**70, float("nan"), [8], {}])
def test_a_size_must_be_a_whole_number(value):
    with pytest.raises(dlfc.Error, match=r"`hidden_size` in config\.json must be a whole number"):
        translated("BertModel", hidden_size=value)


def test_no_text_of_a_config_reaches_the_source():
    text = "}\nnetwork Other { {{ 7 * 7 }}"
    fields = {"_name_or_path": text, "id2label": {"0": text, "1": "b"}}
    model = translated("ViTForImageClassification", {}, **fields)
    assert model.source == translated("ViTForImageClassification", {}).source
    assert model.classes == (text, "b")


@pytest.mark.parametrize(
    ("fields", "loss"),
    [
        ({}, "cross_entropy"),
        ({"num_labels": 1}, "squared_error"),
        ({"problem_type": "multi_label_classification"}, "binary_cross_entropy"),
    ],
)
def test_the_loss(fields, loss):
    assert translated("BertForSequenceClassification", **fields).loss == loss


@pytest.mark.parametrize(
    ("preprocessor", "kind", "shape"),
    [
        (None, "tensor", (3, 224, 224)),
        ({"size": 64}, "image", (3, 64, 64)),
        ({"size": {"shortest_edge": 96}}, "image", (3, 96, 96)),
        ({"size": 256, "crop_size": {"height": 64, "width": 32}}, "image", (3, 64, 32)),
    ],
)
def test_the_preprocessor_decides_the_input(preprocessor, kind, shape):
    (source,) = dlfc.parse(translated("ResNetModel", preprocessor).source).program.inputs.values()
    assert (source.kind, source.shape) == (kind, shape)
