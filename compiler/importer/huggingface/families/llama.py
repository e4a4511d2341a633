"""Llama and its near relatives. The labels are those of their checkpoints.

Mistral adds a sliding window, Qwen2 has biases for q, k and v, and Qwen3 normalizes q and k.
"""

from dataclasses import replace

from dlfc.compiler.base import limits
from dlfc.compiler.importer.huggingface.config import Config
from dlfc.compiler.importer.huggingface.names import Names
from dlfc.compiler.importer.huggingface.rotary import rotary_of
from dlfc.compiler.importer.huggingface.translation import (
    ACTIVATIONS,
    BARE,
    Family,
    Request,
    Translation,
)

TEMPLATE = """\
let width = {{ width }}
let heads = {{ heads }}
let kv_heads = {{ kv_heads }}
let head_size = {{ head_size }}
% if not sliding
let depth = {{ depth }}
% endif
let hidden = {{ hidden }}
% if context < stated_context
let context = {{ context }}  # of {{ stated_context }}, whose scores would be too large a tensor
% elif rotary.is_dynamic
let context = {{ context }}  # past this, the original would raise its rotary base
% else
let context = {{ context }}
% endif
let vocabulary = {{ vocabulary }}
% if classes
let classes = {{ classes }}
% endif
% if sliding
# The window of each layer.
let windows = {{ sliding }}
% elif window
let window = {{ window }}
% endif
let norm = rmsnorm(eps={{ eps }})
% set options = "causal=true, window=window" if window else "causal=true"
% set options = options + option("dropout", dropout, 0)
% set parameters = "(window)" if sliding else ""
% set spelled_out = head_norms or qkv_bias != o_bias or rotary.stretch != 1 or rotary.gain != 1
% if spelled_out
let turn = rotary(head_size, base={{ rotary.base }}{{ option("stretch", rotary.stretch, 1) }}\
{{ option("blend", rotary.blend) }}{{ option("trained_length", rotary.trained_length) }}\
{{ option("turns", rotary.turns) }})
% if head_norms
let head_norm = rmsnorm(eps={{ eps }}, head_size=head_size)
% endif

block Attention{{ parameters }} {
    attend(
        q_proj: dense(heads * head_size{{ option("bias", qkv_bias, true) }})\
{{ " -> q_norm: head_norm" if head_norms else "" }} -> turn\
{% if rotary.gain != 1 %} -> rescale({{ rotary.gain }} ** 2){% endif %},
        k_proj: dense(kv_heads * head_size{{ option("bias", qkv_bias, true) }})\
{{ " -> k_norm: head_norm" if head_norms else "" }} -> turn,
        v_proj: dense(kv_heads * head_size{{ option("bias", qkv_bias, true) }}),
        heads=heads, {{ options }},
    )
    o_proj: dense(width{{ option("bias", o_bias, true) }})
}
% endif

% set bias = option("bias", mlp_bias, true)
block Gated {
    mul(gate_proj: dense(hidden{{ bias }}) -> {{ activation }}, up_proj: dense(hidden{{ bias }}))
    down_proj: dense(width{{ bias }})
}

block Decoder{{ parameters }} {
    input_layernorm: norm
% if spelled_out
    self_attn: Attention{{ parameters }}
% else
    self_attn: attention(
        heads, kv_heads=kv_heads, head_size=head_size,
        {{ options }}, rotary_base={{ rotary.base }}{{ option("bias", o_bias, true) }},
    )
% endif
    attended: add(input, self_attn)
    add(attended, post_attention_layernorm: norm -> mlp: Gated)
}

network {{ name }} {
    input tokens(context, vocabulary)
    model.embed_tokens: embedding(width)
% if sliding
    model.layers: for window in windows { Decoder(window) }
% else
    model.layers: repeat depth { Decoder }
% endif
    model.norm: norm
% if classes
    take(last) -> classifier: dense(classes, bias=false)
% elif head == "ForCausalLM"
    {{ "unembed(model.embed_tokens)" if tied else "lm_head: dense(vocabulary, bias=false)" }}
% endif
}
"""

TABLE = {"model.*": "*", "classifier": "score", "lm_head": "lm_head"}

_QWEN = {
    "vocab_size": 151936,
    "intermediate_size": 22016,
    "max_position_embeddings": 32768,
    "num_key_value_heads": 32,
    "sliding_window": 4096,
}
DEFAULTS = {
    "llama": {"vocab_size": 32000, "intermediate_size": 11008, "max_position_embeddings": 2048},
    "mistral": {
        "vocab_size": 32000,
        "intermediate_size": 14336,
        "max_position_embeddings": 131072,
        "num_key_value_heads": 8,
        "sliding_window": 4096,
    },
    "qwen2": _QWEN,
    "qwen3": {**_QWEN, "head_dim": 128},
}
SLIDES = {"full_attention": False, "sliding_attention": True}


def translate(request: Request) -> Translation:
    kind = request.family.model_type
    # These defaults are for missing fields only: a `sliding_window` of null means that it has none.
    config = replace(request.config, fields={**DEFAULTS[kind], **request.config.fields})
    if not config.flag("is_causal", True):
        raise config.refusal("is_causal", "no step of a decoder sees a later one")
    width, heads = config.count("hidden_size", 4096), config.count("num_attention_heads", 32)
    depth, context = config.count("num_hidden_layers", 32), config.count("max_position_embeddings")
    limits.STEPS.check(depth)
    slides = _sliding_layers(config, kind, depth)
    window = config.count("sliding_window") if any(slides) else None
    bias = kind in ("llama", "qwen3") and config.flag("attention_bias")
    tied = config.flag("tie_word_embeddings") and request.head == "ForCausalLM"
    return request.filled(
        TEMPLATE,
        Names("model", TABLE, {"lm_head.weight": "embed_tokens.weight"} if tied else {}),
        width=width,
        heads=heads,
        kv_heads=config.count("num_key_value_heads", heads),
        head_size=config.count("head_dim", width // heads),
        depth=depth,
        hidden=config.count("intermediate_size"),
        context=_longest_context(context, heads),
        stated_context=context,
        vocabulary=config.count("vocab_size"),
        eps=config.positive("rms_norm_eps", 1e-6),
        activation=config.choice("hidden_act", ACTIVATIONS, "silu"),
        dropout=config.rate("attention_dropout", 0),
        rotary=rotary_of(config, context),
        window=window,
        sliding=window and not all(slides) and [window if s else "context" for s in slides],
        qkv_bias=bias or kind == "qwen2",
        o_bias=bias,
        mlp_bias=kind == "llama" and config.flag("mlp_bias"),
        head_norms=kind == "qwen3",
        tied=tied,
    )


def _sliding_layers(config: Config, kind: str, depth: int) -> list[bool]:
    """Whether each layer sees only a window of steps."""
    is_qwen = kind.startswith("qwen")
    has_window = config.has("sliding_window") and (
        config.flag("use_sliding_window") if is_qwen else kind == "mistral"
    )
    first = config.index("max_window_layers", 28) if is_qwen else 0
    usual = [has_window and layer >= first for layer in range(depth)]
    if not (types := config.texts("layer_types")):
        return usual
    if len(types) != depth or not SLIDES.keys() >= set(types):
        raise config.refusal("layer_types", f"each layer must have one of {' and '.join(SLIDES)}")
    slides = [SLIDES[each] for each in types]
    if any(slides) and not has_window:
        raise config.refusal("layer_types", "no `sliding_window` is in use")
    if not is_qwen and slides != usual:
        raise config.refusal("layer_types", "in this class, every layer has the `sliding_window`")
    return slides


def _longest_context(context: int, heads: int) -> int:
    """In the graph, the scores of attention are one tensor of heads × steps × steps."""
    while heads * context**2 > limits.TENSOR_ELEMENTS.most and context > 1:
        context //= 2
    return context


FAMILIES = [
    Family(prefix.lower(), prefix, (BARE, "ForCausalLM", "ForSequenceClassification"), translate)
    for prefix in ("Llama", "Mistral", "Qwen2", "Qwen3")
]
