"""`dlfc attention`, `model.attention`, and the texts that `--input` takes."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.colors import LinearSegmentedColormap
from PIL import Image

import dlfc
from dlfc.compiler.base.diagnostics import Error
from dlfc.viz.style.theme import THEMES
from support.command_line import dlfc_command
from support.networks import EXAMPLES
from support.tiny_language_models import GPT, MARKUP, TEXT, with_words

RAMP = LinearSegmentedColormap.from_list("heat", THEMES["light"].ramp)


@pytest.fixture
def gpt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "n.dl").write_text(GPT)
    model = with_words(GPT, tmp_path)
    model.save(tmp_path / "w.safetensors")
    return model


def command(name, *arguments, **options):
    return dlfc_command(name, "n.dl", "--weights", "w.safetensors", *arguments, **options)


def texts_in(path):
    return [each.text for each in ElementTree.parse(path).iterfind(".//{*}text")]


def followed(folder):
    page = (folder / "p.html").read_text()
    content = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    return content["data"]["texts"]["input"]["names"]


@pytest.mark.parametrize("given", [("--input", TEXT), ("--text", TEXT), ("--input", "t.txt")])
def test_the_input_is_a_text_or_its_file(gpt, tmp_path, given):
    (tmp_path / "t.txt").write_text(TEXT, encoding="utf-16")
    command("explore", *given, "-o", "p.html")
    assert followed(tmp_path) == TEXT.split()


@pytest.mark.parametrize("name", ["notes.txt", "notes.tx", "my notes.txt", "texts/a", r"C:\a\b"])
def test_a_mistyped_file_is_not_a_text(gpt, tmp_path, name):
    result = command("explore", "--input", name, "-o", "p.html", status=1)
    assert "no such file" in result.stderr
    assert "--text" in result.stderr
    assert not (tmp_path / "p.html").exists()


def test_one_word_is_a_text_with_a_note_and_a_long_text_is_no_path(gpt, tmp_path):
    assert "no file is named" in command("explore", "--input", "cat", "-o", "p.html").stderr
    command("explore", "--input", " ".join([TEXT] * 20), "-o", "p.html")
    assert len(followed(tmp_path)) == 120


def test_each_cell_has_the_colour_of_its_weight(gpt, tmp_path):
    command("attention", "--input", TEXT, "--layer", "h.0", "--head", 1, "-o", "a.svg")
    mesh = ElementTree.parse(tmp_path / "a.svg").find(".//{*}g[@id='QuadMesh_1']")
    fills = [re.search(r"fill: #(\w+)", cell.get("style"))[1] for cell in mesh]
    found = np.array([list(bytes.fromhex(fill)) for fill in fills]).reshape(6, 6, 3)
    weights = gpt.activations([TEXT])["h.0.attn.attend.weights"][0, 1]
    seen = np.tril_indices(6)
    np.testing.assert_allclose(found[seen], 255 * RAMP(np.sqrt(weights))[seen][:, :3], atol=3)
    assert fills[1] == THEMES["light"].panel[1:]
    assert texts_in(tmp_path / "a.svg").count("cat") == 2


@pytest.mark.slow
def test_tokens_stay_text_in_every_format(gpt, tmp_path):
    attention = gpt.attention(f"$x$ {MARKUP} cat")
    attention.save(tmp_path / "a.svg", "all", "mean")
    assert {MARKUP[:15] + "…", "h.0.attn", "h.1.attn"} <= set(texts_in(tmp_path / "a.svg"))
    attention.save(tmp_path / "a.pdf", "all")
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_the_patch_that_is_read_is_coloured_where_it_lies(tmp_path):
    """Each query is about 1 and the key is the brightness, so all read the one bright patch."""
    body = "avgpool(4) -> as_sequence; attend(rescale(0.001, offset=1), identity, identity)"
    x = np.zeros((1, 1, 8, 16))
    x[..., 4:, 12:] = 255
    model = dlfc.parse(f"network N {{ input image(8, 16, gray); {body} }}").compile()
    model.attention(x).save(tmp_path / "a.png", head=0)
    pixels = np.asarray(Image.open(tmp_path / "a.png").convert("RGB")).astype(int)
    is_gray = (np.ptp(pixels, axis=2) < 3) & (abs(pixels[..., 0] - 102) < 3)  # black, made pale
    rows, columns = (np.flatnonzero(is_gray.sum(axis=axis) > 100) for axis in (1, 0))
    image = pixels[rows[0] : rows[-1], columns[0] : columns[-1]]
    height, width, _ = image.shape
    assert width / height == pytest.approx(2, abs=0.02)
    centres = image[height // 4 :: height // 2, width // 8 :: width // 4]
    assert np.argwhere(centres[..., 0] > centres[..., 1] + 50).tolist() == [[1, 3]]


def test_the_class_token_s_share_is_written_on_the_image(tmp_path):
    """With queries near 0, the class token and the four patches get a fifth each."""
    body = "avgpool(4) -> as_sequence -> class_token; attend(rescale(1e-9), identity, identity)"
    model = dlfc.parse(f"network N {{ input image(8, 8, gray); {body} }}").compile()
    model.attention(np.full((1, 1, 8, 8), 200)).save(tmp_path / "a.svg", head=0)
    assert "20% on the class token" in (tmp_path / "a.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--layer", 2), "has no attention layer 2"),
        (("--layer", "h"), "`h` names several layers"),
        (("--layer", "e"), "`e` names no layer of attention"),
        (("--head", 2), "has no head 2"),
        (("--head", "best"), "a number from 0 to 1, all or mean"),
        (("--query", 0), "only for attention over an image"),
    ],
)
def test_a_wrong_choice_is_named(gpt, arguments, message):
    assert (
        message in command("attention", "--input", TEXT, "-o", "a.svg", *arguments, status=1).stderr
    )


def test_a_second_text_is_not_dropped_in_silence(gpt):
    arguments = ("attention", "--head", 0, "-o", "a.svg", "--text", "a cat")
    assert 'only the first sample, "a cat"' in command(*arguments, "--text", "a mat").stderr
    assert "note" not in command(*arguments).stderr


def test_a_text_without_weights_asks_for_them(gpt):
    result = dlfc_command("attention", "n.dl", "--text", TEXT, "-o", "a.svg", status=1)
    assert "give --weights that were trained on text" in result.stderr


def test_a_network_without_attention_is_refused():
    with pytest.raises(Error, match="has no attention"):
        dlfc.load(EXAMPLES / "char_lstm.dl").compile().attention([[1]])


@pytest.mark.slow
def test_a_decoder_writes_its_own_text(tmp_path):
    model = dlfc.load(EXAMPLES / "dates.dl").compile()
    model.fit({"source": ["March 3", "May 12"], "target": ["03-03", "05-12"]}, steps=1)
    attention = model.attention("May 3")
    assert "".join(attention.keys()) == "May␣3"
    assert "".join(attention.queries()) == "<s>" + model.generate("May 3", 10, temperature=0)
    weights, text, figure = (tmp_path / name for name in ("w.safetensors", "t.txt", "a.svg"))
    model.save(weights)
    text.write_text("May 3\n")
    arguments = ("--weights", weights, "--input", text, "--head", 0, "-o", figure)
    dlfc_command("attention", EXAMPLES / "dates.dl", *arguments)
    assert texts_in(figure)[:5] == list("May␣3")
