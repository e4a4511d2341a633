"""`dlfc generate` and `model.generate`, on networks that are written to say one thing."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import dlfc
from dlfc.runtime.data.tokenizing.fitting import fitted
from support.command_line import dlfc_command
from support.texts import PAIRS


def reciting(folder, tokenizer, ids, vocabulary=None, favourite=None):
    """A model that follows each of these ids by the next, saved as net.dl and w.safetensors."""
    size = vocabulary or tokenizer.size
    (folder / "net.dl").write_text(f"network N {{ input tokens(4, {size}); embedding({size}) }}")
    table = np.zeros((size, size))
    for token, following in pairwise(ids):
        table[token, following] = 50
    if favourite is not None:
        table[:, favourite] = 99
    model = dlfc.load(folder / "net.dl").compile({"embedding1.weight": table})
    model.record = replace(model.record, tokenizers=(tokenizer,))
    model.save(folder / "w.safetensors")
    return model


def generated(folder, *arguments, **options):
    files = (folder / "net.dl", "--weights", folder / "w.safetensors")
    return dlfc_command("generate", *files, *arguments, **options)


def test_the_command_shows_the_prompt_and_python_returns_the_rest(tmp_path):
    model = reciting(tmp_path, fitted("chars", ["abc"], 3), [0, 1, 2, 0])
    assert generated(tmp_path, "ca", "--tokens", 4).stdout == "cabcab\n"
    assert generated(tmp_path, "2, 0", "--ids", "--tokens", 2).stdout == "2 0 1 2\n"
    assert (model.generate("ca", 4), model.generate([2, 0], 2)) == ("bcab", [1, 2])
    assert (len(model.generate("a")), model.generate("a", 0)) == (200, "")


def test_a_seed_repeats_a_text_and_without_one_each_differs(tmp_path):
    model = reciting(tmp_path, fitted("chars", ["abc"], 3), [])
    assert model.generate("a", seed=1) == model.generate("a", seed=1) != model.generate("a", seed=2)
    assert model.generate("a") != model.generate("a")
    assert generated(tmp_path, "a", "--seed", 1).stdout == f"a{model.generate('a', seed=1)}\n"


def test_a_character_of_several_tokens_comes_whole(tmp_path):
    tokenizer = fitted("bpe", ["x"], 256)
    ids = tokenizer.encode("aé🙂b")
    model = reciting(tmp_path, tokenizer, ids)
    assert list(model.stream("a", len(ids) - 1)) == ["é", "🙂", "b"]
    assert model.generate("a", 4) == "é"


def test_control_characters_do_not_reach_the_terminal(tmp_path):
    text = "a\x1b[2J\x07\x9b\r\n\tb"
    tokenizer = fitted("chars", [text], 20)
    model = reciting(tmp_path, tokenizer, tokenizer.encode(text))
    assert model.generate("a", 10) == text[1:]
    assert generated(tmp_path, "a", "--tokens", 10).stdout_bytes == "a�[2J��\n\tb\n".encode()


def test_ids_beyond_the_tokenizer_are_never_generated(tmp_path):
    model = reciting(tmp_path, fitted("chars", ["ab"], 9), [0, 1, 0], vocabulary=9, favourite=5)
    assert model.generate("a", 4) == "baba"


def test_it_stops_at_the_end_token_and_never_draws_the_start(tmp_path):
    tokenizer = fitted("chars", ["abc"], 9, start_and_end=True)
    ids = [*tokenizer.encode("abc"), *tokenizer.ends]
    assert reciting(tmp_path, tokenizer, ids, favourite=tokenizer.start).generate("a") == "bc"


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ("", "the prompt is empty"),
        ([], "the prompt is empty"),
        ("abé", "the tokenizer has no 'é'"),
        ([0, 3], "has the id 3"),
        ([-1], "has the id -1"),
        ([[0], [1]], "one text, or one list"),
        (["a", "b"], "one text, or one list"),
        ([0.5], "one text, or one list"),
        (None, "one text, or one list"),
        ({"other": "a"}, "has the inputs `input`"),
    ],
)
def test_a_bad_prompt_is_refused(tmp_path, prompt, message):
    model = reciting(tmp_path, fitted("chars", ["abc"], 3), [])
    with pytest.raises(dlfc.Error, match=message):
        model.stream(prompt)


@pytest.mark.parametrize(
    ("body", "prompt", "message"),
    [
        ("input tokens(4, 5); embedding(4) -> attention(2) -> dense(5)", [1], "not causal"),
        ("input tokens(4, 5); embedding(4) -> take(last) -> dense(2)", [1], "no language model"),
        ("input tokens(4, 5); embedding(4) -> flatten -> dense(5)", [1], "reads the last 4"),
        ("input tokens(4, 5); embedding(5)", "a", "no tokenizer"),
        ("input vector(3); dense(3)", "a", "takes no tokens"),
        (
            "a: input tokens(4, 5); e: embedding(4)\n"
            "b: input tokens(4, 5); embedding(4) -> attention(1, over=e) -> dense(5)",
            [1],
            "no start token",
        ),
    ],
)
def test_a_network_that_cannot_go_on_from_the_prompt_says_why(body, prompt, message):
    with pytest.raises(dlfc.Error, match=message):
        dlfc.parse(f"network N {{ {body} }}").compile().generate(prompt)


def test_a_tokenizer_larger_than_the_vocabulary_is_refused(tmp_path):
    reciting(tmp_path, fitted("chars", ["abcde"], 3), [], vocabulary=3)
    result = generated(tmp_path, "a", status=1)
    assert (result.stdout, "has 5 tokens" in result.stderr) == ("", True)


def test_a_decoder_can_describe_an_image():
    network = dlfc.parse("""network Captions {
        photo: input image(4, 4, gray); patches: { rescale(1/255) -> conv(4, 2) -> as_sequence }
        text: input tokens(6, 7); embedding(4) -> gru(4)
        add(identity, attention(2, over=patches)) -> dense(7)
    }""")
    prompt = {"photo": np.random.default_rng(0).uniform(0, 255, (1, 4, 4)), "text": [0]}
    cached, plain = (network.compile(optimize=x).generate(prompt, 9, seed=0) for x in (True, False))
    assert cached == plain


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_prompt_may_be_in_a_file_or_on_standard_input(tmp_path, encoding):
    reciting(tmp_path, fitted("chars", ["\nbé"], 3), [1, 2, 1])
    content = "bé\r\nb\r\n".encode(encoding)
    (tmp_path / "p.txt").write_bytes(content)
    (tmp_path / "p.md").write_bytes(content)
    for prompt in (tmp_path / "p.txt", tmp_path / "p.md", "-", "bé\r\nb"):
        assert generated(tmp_path, prompt, "--tokens", 2, input=content).stdout == "bé\nbéb\n"


def test_a_prompt_that_the_shell_or_the_options_would_misread_is_explained(tmp_path):
    reciting(tmp_path, fitted("chars", ["- \\n"], 4), [])
    assert "after `--`" in generated(tmp_path, "- n", status=2).stderr
    assert "after `--`" not in generated(tmp_path, "n", "--tokns", 1, status=2).stderr
    assert generated(tmp_path, "--tokens", 0, "--", "- n").stdout == "- n\n"
    assert "two characters" in generated(tmp_path, "n\\n").stderr


def test_weights_without_a_tokenizer_take_one_from_a_file(tmp_path):
    tokenizer = fitted("chars", ["abc"], 3)
    model = reciting(tmp_path, tokenizer, [0, 1, 2])
    model.record = replace(model.record, tokenizers=())
    model.save(tmp_path / "w.safetensors")
    (tmp_path / "t.json").write_text(tokenizer.definition)
    shown = generated(tmp_path, "a", "--tokens", 2, "--tokenizer", tmp_path / "t.json")
    assert shown.stdout == "abc\n"


def test_an_encoder_takes_its_text_as_it_does_in_run():
    model = dlfc.parse(PAIRS).compile()
    model.fit(["one", "two", "ten"], ["1", "2", "10"], tokenizer="words", steps=2)
    (most,) = model.program.inputs["x"].shape
    with pytest.raises(dlfc.Error, match="--truncate"):
        model.generate("one " * most + "two")
    cut = model.generate("one " * most + "two", seed=0, truncate=True)
    assert cut == model.generate("one " * most, seed=0)
    assert model.generate(" ", seed=0) == model.generate("unknown", seed=0)
