"""Small models that take texts, with untrained weights and a tokenizer of words."""

import numpy as np
import tokenizers

import dlfc

MARKUP = "<img/src=x/onerror=console.log(1)></script>$x$"
WORDS = ["[UNK]", "the", "cat", "sat", "on", "a", "mat", MARKUP, *(f"w{n}" for n in range(32))]
TEXT = "the cat sat on a mat"
GPT = """network Tiny {
    input tokens(300, 40)
    e: embedding(8)
    positions(learned)
    h: repeat 2 { add(identity, layernorm -> attn: attention(2, causal=true)) }
    layernorm -> unembed(e)
}
"""


def with_words(source, folder):
    """The weights are large, so that the heads and the tokens differ clearly."""
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "words.json"))
    network, generator = dlfc.parse(source), np.random.default_rng(0)
    weights = {
        name: generator.normal(0, 0.6, w.shape) for name, w in network.program.weights.items()
    }
    return network.compile(weights, tokenizer=folder / "words.json")
