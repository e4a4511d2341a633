"""Sequences in the language: what is refused, what is warned about, and what names may be."""

import pytest

import dlfc
from support.networks import EXAMPLES, mistakes, network

TOKENS = "input tokens(12, 20)"
WORDS = f"{TOKENS}; words: embedding(8)"
PLACED = f"{WORDS}; positions(learned)"
IMAGE, VECTOR = "input image(8, 8, rgb)", "input vector(8)"
TWO = "a: input tokens(5, 9); b: input tokens(5, 9); a -> x: embedding(4); b -> y: embedding(4)"

# The first line of the body, the line with the mistake, what is underlined, and what is said.
CASES = [
    (TOKENS, "dense(3)", "dense(3)", "embedding(width)"),
    (TOKENS, "dense(3) -> attention(2) -> lstm(2)", "dense(3)", "embedding(width)"),
    (TOKENS, "embedding(10000, 64)", "embedding(10000, 64)", "write embedding(64)"),
    (WORDS, "lstm(64, 128)", "lstm(64, 128)", "write lstm(128)"),
    (PLACED, "attention(8, 2)", "attention(8, 2)", "write attention(2)"),
    (WORDS, "LSTM(4, return_sequences=True)", "return_sequences", "gives every step"),
    (WORDS, "LSTM(4, return_sequences=False)", "return_sequences", "final=true"),
    (WORDS, "Bidirectional(LSTM(4))", "Bidirectional", "bidirectional=true"),
    (WORDS, "gru(4, dropout=0.2)", "dropout", "gru(4) -> dropout(0.2)"),
    (WORDS, "lstm(4, final=true) -> lstm(2)", "lstm(2)", "leave out final=true"),
    (WORDS, "embedding(4)", "embedding(4)", "takes tokens"),
    (PLACED, "attention(3)", "3", "3 heads do not divide the 8 features"),
    (PLACED, "attention(4, kv_heads=3)", "3", "must divide"),
    (IMAGE, "attention(3)", "attention(3)", "as_sequence"),
    ("input tensor(6, 8)", "gru(3)", "gru(3)", "channels first"),
    (PLACED, "attention(2, causal=true, over=words)", "true", "two layers"),
    (PLACED, "attention(2, over=input)", "input", "must name a sequence"),
    (WORDS, "rotary(3)", "3", "even"),
    (WORDS, "attend(identity, identity)", "attend(identity, identity)", "q, k and v"),
    (WORDS, "it: dense(8); unembed(it)", "it", "label of an `embedding`"),
    (WORDS, "dense(4) -> unembed(words)", "unembed(words)", "dense(8)"),
    (WORDS, "mul(identity, global_avgpool)", "mul(identity, global_avgpool)", "keep=true"),
    (TWO, "add(x, y)", "add(x, y)", "from one input"),
    (TWO, "attend(x, x, y)", "attend(x, x, y)", "k and v must come from one input"),
    (TWO, "attend(x, y, y, causal=true)", "attend(x, y, y, causal=true)", "a causal q and k"),
]


@pytest.mark.parametrize(("start", "line", "marked", "words"), CASES, ids=[c[1] for c in CASES])
def test_one_mistake_gives_one_error(start, line, marked, words):
    (error,) = mistakes(f"{start}\n{line}")
    assert (error.span.line, error.span.text) == (4, marked)
    assert words in " ".join([error.message, *error.notes, error.help or ""])


def test_what_reads_a_failed_label_adds_no_error_and_later_mistakes_are_found():
    lines = [TOKENS, "words: embedding(0)", "attention(2, over=words)", "unembed(words)", "gru(0)"]
    assert [error.span.line for error in mistakes("\n".join(lines))] == [4, 7]


@pytest.mark.parametrize("step", ["lstm(8, layers=100)", "reuse(deep)"])
def test_stacked_cells_count_towards_the_limit_on_steps(step):
    (error,) = mistakes(f"{WORDS}; deep: lstm(8, layers=100); repeat 5000 {{ {step} }}")
    assert "limit on unrolled steps" in error.message


MIX, FEED = "attention(2, causal=true)", "dense(8) -> relu"


@pytest.mark.parametrize(
    ("body", "marked", "fix"),
    [
        (f"{WORDS}; attention(2)", "attention(2)", "positions"),
        (f"{WORDS}; conv(8, 1) -> attention(2)", "attention(2)", "positions"),
        (f"{IMAGE}; conv(8, 2, stride=2) -> as_sequence -> attention(2)", "attention(2)", "rotary"),
        (f"{WORDS}; gru(4, bidirectional=true) -> take(last)", "take(last)", "final=true"),
        (f"{WORDS}; rnn(4, bidirectional=true) -> {FEED} -> take(last)", "take(last)", "final"),
        (f"{WORDS}; {{ add(input, {MIX}); add(input, tanh) }}", "add(input, tanh)", "identity"),
        (f"{WORDS}; {{ add(identity, {MIX}); add(tanh, input) }}", "add(tanh, input)", "identity"),
        (f"{VECTOR}; {{ add(input, {FEED}); add(input, tanh) }}", "add(input, tanh)", "identity"),
        (
            f"{WORDS}; {{ add(input, {MIX}); add(identity, {FEED}); add(input, tanh) }}",
            "add(input, tanh)",
            "identity",
        ),
        (f"{WORDS}; softmax(axis=0) -> log_softmax(axis=0)", "log_softmax(axis=0)", "remove"),
    ],
)
def test_warnings(body, marked, fix):
    (warning,) = network(body).warnings
    assert warning.span.text == marked
    assert fix in warning.help


@pytest.mark.parametrize(
    "body",
    [
        f"{WORDS}; {MIX} -> attention(2)",
        f"{WORDS}; attention(2, rotary_base=100)",
        f"{WORDS}; lstm(8) -> attention(2)",
        f"{WORDS}; conv(8, 3, padding=same) -> attention(2)",
        f"{WORDS}; maxpool(3, 1, padding=same) -> attention(2)",
        f"{PLACED}; dense(8) -> attention(2) -> dense(3)",
        f"{WORDS}; conv(8, 3) -> relu -> dense(3)",
        f"{WORDS}; softmax(axis=0) -> softmax",
        f"{WORDS}; lstm(4, bidirectional=true) -> lstm(4) -> take(last)",
        f"{WORDS}; {{ add(input, {MIX}); add(identity, {FEED}) }}",
        f"{WORDS}; {{ add(input, {MIX}, {FEED}) }}",
        f"{WORDS}; {{ add(input, add(input, {MIX}) -> {FEED}) }}",
        f"{WORDS}; {{ repeat 2 {{ add(input, {MIX}) }}; add(input, identity) }}",
    ],
)
def test_a_good_program_gets_no_warning(body):
    assert not network(body).warnings


@pytest.mark.parametrize(
    ("step", "help"),
    [
        ("conv(3, 3)", "padding=same"),
        ("maxpool(3, 1)", "padding=same"),
        ("conv(3, 3, stride=2)", "global pool"),
        ("flatten", "global pool"),
        ("batchnorm", "layernorm"),
    ],
)
def test_a_wrong_number_of_tokens_names_the_layer_that_needs_them_all(step, help):
    model = network(f"{WORDS}; relu -> it: {step}").compile()
    with pytest.raises(dlfc.Error, match="takes exactly 12, since it needs") as caught:
        model([[1] * 12, [1, 2]])
    (error,) = caught.value.diagnostics
    assert "index 1 has 2 tokens" in error.message
    assert error.span.text == step
    assert help in error.help


@pytest.mark.parametrize(
    ("sample", "words"),
    [
        ([], "0 tokens"),
        ([1] * 13, "13 tokens"),
        ([1, 20], "the id 20"),
        ([1, -1], "the id -1"),
        ([1.5], "the id 1.5"),
    ],
)
@pytest.mark.parametrize("backend", [None, "onnxruntime"])
def test_an_id_is_never_wrapped_and_a_sample_is_never_cut(sample, words, backend):
    with pytest.raises(dlfc.Error, match=f"index 1 has {words}"):
        network(WORDS).compile(backend=backend)([[3], sample])


def kinds(net):
    return [layer.kind for layer in net.program.layers.values()][1:]


def test_a_label_with_a_layers_name_wins_over_the_layer():
    program = network(f"{VECTOR}; relu: tanh; sigmoid; it: add(identity, relu)").program
    assert program.layers["it"].sources[1].kind == "tanh"


def test_a_call_is_still_a_new_layer():
    net = network(f"{VECTOR}; layernorm: layernorm; dense: dense(3); layernorm() -> dense(2)")
    assert kinds(net) == ["layernorm", "dense", "layernorm", "dense"]
    assert "layernorm.weight" in net.program.weights


def test_where_only_a_label_can_stand_its_name_is_not_ambiguous():
    net = network(f"{VECTOR}; layernorm: layernorm; it: reuse(layernorm); output it, layernorm")
    assert list(net.program.weights) == ["layernorm.weight", "layernorm.bias"]
    assert network(f"{TOKENS}; embedding: embedding(4); unembed(embedding)").program.params == 80


NEW_WORDS = [
    *("tokens", "sequence", "embedding", "unembed", "positions", "rotary", "attend", "attention"),
    *("rnn", "gru", "lstm", "as_sequence", "class_token", "take", "rmsnorm"),
    *("causal", "learned", "sinusoidal", "first", "last"),
]


@pytest.mark.parametrize("word", NEW_WORDS)
def test_a_program_may_use_a_word_of_sequences_as_its_own_name(word):
    programs = [
        (f"let {word} = 3", f"dense({word})"),
        (f"let {word} = dense(3)", word),
        (f"block {word}(n) {{ dense(n) }}", f"{word}(3)"),
        (f"block {word} {{ dense(3) }}", word),
        (f"block B({word}) {{ dense({word}) }}", f"B({word}=3)"),
        ("", f"for {word} in [3] {{ dense({word}) }}"),
        ("", f"{word}: dense(3); relu; add(identity, {word})"),
        ("", f"{word}: {{ it: dense(3) }}; add(tanh, {word}.it); output {word}"),
    ]
    for top, body in programs:
        assert network(f"{VECTOR}; {body}", top).program.params == 8 * 3 + 3


@pytest.mark.parametrize(("cell", "gates"), [("rnn", 1), ("gru", 3), ("lstm", 4)])
def test_a_define_chooses_the_cell(cell, gates):
    net = dlfc.load(EXAMPLES / "char_lstm.dl", {"cell": cell})
    assert kinds(net) == ["embedding", cell, "dense"]
    assert net.program.params == 65 * 64 + gates * 256 * (64 + 256 + 2) + 256 * 65 + 65


def test_an_added_table_of_queries_shows_the_order_and_a_residual_connection_does_not():
    def messages(body):
        source = f"""
            block Decoder(q) {{ p: add(input, q); add(input, attention(2)) -> layernorm }}
            network N {{ input tokens(6, 6); e: embedding(4); {body} }}"""
        return [warning.message for warning in dlfc.parse(source).warnings]

    assert messages("repeat 2 { Decoder(e) }") == []
    assert messages("rescale(0.5) -> add(identity, e) -> attention(2)") == []
    (message,) = messages("add(e, dense(8) -> relu -> dense(4) -> dropout(0.1)) -> attention(2)")
    assert "order of the steps" in message
