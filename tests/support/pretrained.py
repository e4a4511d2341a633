"""Tiny Hugging Face folders, with the names and the shapes that `transformers` writes."""

import json

import numpy as np
from safetensors.numpy import save_file

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "film", "a", "##s"]
WIDTH, HIDDEN = 8, 12
SIZES = {
    "hidden_size": WIDTH,
    "intermediate_size": HIDDEN,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
    "max_position_embeddings": 16,
    "vocab_size": len(WORDS),
}


def _random(shapes):
    generator = np.random.default_rng(0)
    return {name: generator.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}


def with_biases(shapes):
    weights = {f"{name}.weight": shape for name, shape in shapes.items()}
    return _random(weights | {f"{name}.bias": shape[:1] for name, shape in shapes.items()})


def bert_tensors(prefix=""):
    tables = {"word": len(WORDS), "position": 16, "token_type": 2}
    square, layer = (WIDTH, WIDTH), "encoder.layer.0"
    tensors = _random({f"embeddings.{n}_embeddings.weight": (k, WIDTH) for n, k in tables.items()})
    tensors |= with_biases(
        {
            "embeddings.LayerNorm": (WIDTH,),
            **{f"{layer}.attention.self.{name}": square for name in ("query", "key", "value")},
            f"{layer}.attention.output.dense": square,
            f"{layer}.attention.output.LayerNorm": (WIDTH,),
            f"{layer}.intermediate.dense": (HIDDEN, WIDTH),
            f"{layer}.output.dense": (WIDTH, HIDDEN),
            f"{layer}.output.LayerNorm": (WIDTH,),
            "pooler.dense": square,
        }
    )
    return {prefix + name: tensor for name, tensor in tensors.items()}


def llama_tensors():
    shapes = {f"self_attn.{letter}_proj": (WIDTH, WIDTH) for letter in "qkvo"}
    shapes |= {f"mlp.{name}_proj": (HIDDEN, WIDTH) for name in ("gate", "up")}
    shapes |= {"mlp.down_proj": (WIDTH, HIDDEN)}
    shapes |= dict.fromkeys(("input_layernorm", "post_attention_layernorm"), (WIDTH,))
    shapes = {f"model.layers.0.{name}": shape for name, shape in shapes.items()}
    shapes |= dict.fromkeys(("model.embed_tokens", "lm_head"), (len(WORDS), WIDTH))
    return _random({f"{n}.weight": s for n, s in (shapes | {"model.norm": (WIDTH,)}).items()})


def model_folder(folder, architecture, tensors=None, **fields):
    folder.mkdir(exist_ok=True)
    config = {"architectures": [architecture], **SIZES, **fields}
    (folder / "config.json").write_text(json.dumps(config))
    if tensors:
        save_file(tensors, folder / "model.safetensors")
    if architecture.startswith("Bert"):
        (folder / "vocab.txt").write_text("\n".join(WORDS))
    return folder


def classifier_folder(folder, architecture="BertForSequenceClassification", **fields):
    tensors = bert_tensors("bert.") | with_biases({"classifier": (2, WIDTH)})
    return model_folder(folder, architecture, tensors, id2label={0: "sad", 1: "glad"}, **fields)


def write_shards(folder, tensors, dtype=np.float32):
    files = {name: f"part-{number % 3}.safetensors" for number, name in enumerate(tensors)}
    for file in set(files.values()):
        save_file({n: tensors[n].astype(dtype) for n in files if files[n] == file}, folder / file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    return folder / "model.safetensors.index.json"
