"""GPT-2. It stores each matrix transposed, and those of q, k and v side by side."""

from dlfc.compiler.importer.huggingface.names import Names, Stored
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
let depth = {{ depth }}
let hidden = {{ hidden }}
let context = {{ context }}
let vocabulary = {{ vocabulary }}
% if classes
let classes = {{ classes }}
% endif
let norm = layernorm(eps={{ eps }})

% set options = "causal=true" + option("dropout", attention_dropout, 0)
% if gain
# The scores are multiplied by `gain`, after `attend` has divided them by the root of a head's size.
block Attention(gain) {
    attend(
        q_proj: dense(width) -> rescale(gain), k_proj: dense(width), v_proj: dense(width),
        heads=heads, {{ options }},
    )
    o_proj: dense(width)
}

% endif
% set attention = "Attention(" + gain + ")" if gain else "attention(heads, " + options + ")"
block Decoder{{ "(layer)" if by_layer else "" }} {
    attended: add(
        input,
        ln_1: norm -> attn: {{ attention }}{{ then_dropout(dropout) }},
    )
    add(
        attended,
        ln_2: norm -> fc: dense(hidden) -> {{ activation }} -> \
proj: dense(width){{ then_dropout(dropout) }},
    )
}

network {{ name }} {
    input tokens(context, vocabulary)
    wte: embedding(width)
    wpe: positions(learned, rows={{ context }}){{ then_dropout(input_dropout) }}
% if by_layer
    h: for layer in range(depth) { Decoder(layer) }
% else
    h: repeat depth { Decoder }
% endif
    ln_f: norm
% if classes
    take(last) -> classifier: dense(classes, bias=false)
% elif head == "LMHeadModel"
    {{ "unembed(wte)" if tied else "lm_head: dense(vocabulary, bias=false)" }}
% endif
}
"""

TABLE: dict[str, str | Stored] = {
    "h.#.attn.q_proj": Stored("h.#.attn.c_attn", transposed=True, third=0),
    "h.#.attn.k_proj": Stored("h.#.attn.c_attn", transposed=True, third=1),
    "h.#.attn.v_proj": Stored("h.#.attn.c_attn", transposed=True, third=2),
    "h.#.attn.o_proj": Stored("h.#.attn.c_proj", transposed=True),
    "h.#.fc": Stored("h.#.mlp.c_fc", transposed=True),
    "h.#.proj": Stored("h.#.mlp.c_proj", transposed=True),
    "classifier": "score",
    "*": "*",
}


def translate(request: Request) -> Translation:
    config = request.config
    if not config.flag("is_causal", True):
        raise config.refusal("is_causal", "no step of a decoder sees a later one")
    tied = config.flag("tie_word_embeddings", True) and request.head == "LMHeadModel"
    by_layer = config.flag("scale_attn_by_inverse_layer_idx")
    gain = "" if config.flag("scale_attn_weights", True) else "sqrt(width / heads)"
    return request.filled(
        TEMPLATE,
        Names("transformer", TABLE, {"lm_head.weight": "wte.weight"} if tied else {}),
        width=config.count(config.first("hidden_size", "n_embd"), 768),
        heads=config.count(config.first("num_attention_heads", "n_head"), 12),
        depth=config.count(config.first("num_hidden_layers", "n_layer"), 12),
        hidden=config.count("n_inner") if config.has("n_inner") else "4 * width",
        context=config.count(config.first("max_position_embeddings", "n_positions"), 1024),
        vocabulary=config.count("vocab_size", 50257),
        eps=config.positive("layer_norm_epsilon", 1e-5),
        activation=config.choice("activation_function", ACTIVATIONS, "gelu_new"),
        input_dropout=config.rate("embd_pdrop", 0.1),
        attention_dropout=config.rate("attn_pdrop", 0.1),
        dropout=config.rate("resid_pdrop", 0.1),
        gain=f"{gain or 1} / (layer + 1)" if by_layer else gain,
        by_layer=by_layer,
        tied=tied,
    )


FAMILIES = [Family("gpt2", "GPT2", (BARE, "LMHeadModel", "ForSequenceClassification"), translate)]
