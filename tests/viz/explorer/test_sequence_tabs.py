"""The tabs for sequences, driven in real browsers."""

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.special import softmax

import dlfc
from support.browsers import LAPTOP, PHONE, open_tab, press, tab_to
from support.explorer_data import BYTE_ERROR
from support.tiny_language_models import GPT, MARKUP, TEXT, WORDS, with_words

slow = pytest.mark.slow
CELLS = "c: lstm(20, layers=2, bidirectional=true)"
MIXED = GPT.replace("h: repeat", "gru(8); h: repeat")


@pytest.fixture(scope="module")
def gpt(tmp_path_factory):
    return with_words(GPT, tmp_path_factory.mktemp("words"))


def bars(page):
    names = page.locator(".share .what").all_text_contents()
    amounts = page.locator(".share .how-much").all_text_contents()
    return {name: float(text.strip("<>%")) / 100 for name, text in zip(names, amounts, strict=True)}


def check_bars(page, names, weights):
    found = bars(page)
    assert next(iter(found)) == names[weights.argmax()]
    for name, weight in found.items():
        assert weight == pytest.approx(weights[names.index(name)], abs=BYTE_ERROR + 5e-4)


@slow
def test_a_token_shows_what_it_reads_by_pointer_and_by_keyboard(show, gpt):
    page, words = show(gpt.explore(TEXT), **LAPTOP), TEXT.split()
    first, second = (gpt.activations([TEXT])[f"h.{n}.attn.attend.weights"][0] for n in (0, 1))
    open_tab(page, "Attention")
    assert page.locator(".reading .token").all_text_contents() == words
    page.get_by_role("option", name="sat").hover()
    check_bars(page, words, first[0, 2])
    assert set(bars(page)) <= {"the", "cat", "sat"}
    tab_to(page, ".head")
    press(page, "ArrowDown", "ArrowRight")
    check_bars(page, words, second[1, 2])
    press(page, "ArrowRight")
    tab_to(page, ".token")
    press(page, "ArrowRight")
    check_bars(page, words, second.mean(axis=0)[3])
    tab_to(page, ".cells")
    press(page, "ArrowDown", "ArrowRight")
    expect(page.locator(".read .caption")).to_contain_text("a reads cat with a weight of")


def test_the_probabilities_are_over_the_whole_vocabulary_at_each_temperature(show, gpt):
    page, scores = show(gpt.explore(TEXT), **LAPTOP), gpt([TEXT])[0]
    open_tab(page, "Next token")
    page.get_by_role("slider").focus()
    for keys, temperature in ((), 1), (("End",), 2), (("Home", "ArrowRight", "ArrowRight"), 0.2):
        press(page, *keys)
        wanted, found = softmax(scores[-1] / temperature), bars(page)
        best = np.argsort(-wanted)[:10]
        assert list(found) == [*(WORDS[each] for each in best), "30 others"]
        assert list(found.values()) == pytest.approx(
            [*wanted[best], 1 - wanted[best].sum()], abs=1e-3
        )
    press(page, "Home")
    assert list(bars(page).values()) == [1] + [0] * 10
    assert page.locator(".lens tbody th").all_text_contents() == ["positions1", "h.0", "h.1"]
    page.locator(".lens td[tabindex='0']").focus()
    press(page, "ArrowLeft", "ArrowUp")
    expect(page.locator(".likeliest h3")).to_have_text("After a")
    expect(page.locator(".lens-panel .caption")).to_contain_text("After h.0:")
    assert next(iter(bars(page))) == WORDS[scores[-2].argmax()]


@slow
def test_a_cell_shows_its_state_in_each_direction(show, tmp_path):
    model = with_words(f"network N {{ input tokens(9, 40); embedding(8) -> {CELLS} }}", tmp_path)
    page, states = show(model.explore(TEXT), **LAPTOP), model([TEXT])[0]
    open_tab(page, "Gates")
    page.get_by_label("Cell", exact=True).select_option(label="c, level 1, backward")
    page.get_by_role("spinbutton").fill("17")
    page.get_by_role("option", name="cat").hover()

    def shown():
        texts = page.locator(".signal b").all_text_contents()
        return dict(zip("figcoh", (float(text.replace("−", "-")) for text in texts), strict=True))

    now = shown()
    assert now["h"] == pytest.approx(states[1, 20 + 17], abs=0.0051)
    equation = page.locator(".equation b").first.text_content()
    page.locator(".strips .cells").first.focus()
    press(page, "ArrowRight")
    before = shown()  # since it reads backwards
    assert now["c"] == pytest.approx(now["f"] * before["c"] + now["i"] * now["g"], abs=0.03)
    assert f"{abs(before['c']):.2f}" in equation.partition("+")[0].partition("·")[2]
    press(page, "ArrowDown")
    assert shown()["h"] == pytest.approx(states[2, 20 + 18], abs=0.0051)


@slow
def test_a_click_keeps_its_token_while_the_pointer_passes_over_others(show, gpt):
    page = show(gpt.explore(TEXT), **LAPTOP)
    open_tab(page, "Attention")
    page.get_by_role("option", name="sat").click()
    page.get_by_role("option", name="the").hover()
    expect(page.locator(".token.chosen")).to_have_text("the")
    page.locator(".head").nth(1).click()
    expect(page.locator(".token.chosen")).to_have_text("sat")


@slow
def test_cross_attention_shades_the_other_text(show, tmp_path):
    source = """network N { a: input tokens(9, 40); b: input tokens(9, 40)
        a -> memory: embedding(8)
        b -> embedding(8) -> x: attention(2, over=memory) -> take(last) }"""
    model = with_words(source, tmp_path)
    x = {"a": [TEXT], "b": ["w1 w2"]}
    page = show(model.explore(x))
    open_tab(page, "Attention")
    page.get_by_role("option", name="w1").hover()
    check_bars(page, TEXT.split(), model.activations(x)["x.attend.weights"][0, 0, 0])


@slow
def test_a_patch_shows_what_it_reads(show):
    body = "rescale(1/50) -> conv(8, 4, stride=4) -> as_sequence -> class_token -> a: attention(2)"
    model = dlfc.parse(f"network N {{ input image(8, 12, rgb); {body} }}").compile()
    x = np.random.default_rng(0).integers(0, 256, (1, 3, 8, 12))
    page, weights = show(model.explore(x), **LAPTOP), model.activations(x)["a.attend.weights"][0]
    names = ["[class]", *(f"patch {row}, {column}" for row in (0, 1) for column in (0, 1, 2))]
    open_tab(page, "Attention")
    check_bars(page, names, weights[0, 0])
    picture = page.locator(".reading .patches")
    box = picture.bounding_box()
    picture.hover(position={"x": 0.9 * box["width"], "y": 0.1 * box["height"]})
    check_bars(page, names, weights[0, 3])
    picture.focus()
    press(page, "ArrowDown", "ArrowLeft")
    check_bars(page, names, weights[0, 5])


@slow
@pytest.mark.parametrize("size", [LAPTOP, PHONE])
def test_tokens_stay_text_and_each_tab_fits_the_screen(show, size, tmp_path):
    page = show(with_words(MIXED, tmp_path).explore(f"{TEXT} {MARKUP} {TEXT}"), **size)
    for tab in ("Attention", "Gates", "Next token"):
        open_tab(page, tab)
        assert page.locator(".token").nth(6).text_content() == MARKUP[:39] + "…"
        assert not page.locator("main img").count()
        assert page.evaluate("document.scrollingElement.scrollWidth") <= size["width"]
        if size is LAPTOP:
            assert page.evaluate("document.scrollingElement.scrollHeight") <= size["height"]
        assert page.locator(".token").first.bounding_box()["height"] >= 24


@slow
def test_a_long_text_says_what_is_left_out(show, tmp_path):
    page = show(with_words(MIXED, tmp_path).explore(" ".join([TEXT] * 50)))
    for tab, words in (
        ("Attention", "Of 300 tokens, this shows the first 256"),
        ("Gates", "Of 300 tokens, this shows the first 256"),
        ("Next token", "Of 300 tokens, this shows tokens 236–299"),
    ):
        open_tab(page, tab)
        expect(page.locator("main")).to_contain_text(words)


@slow
def test_a_network_that_overflows_says_so(show, gpt):
    weights = {name: np.array(weight) for name, weight in gpt.weights.items()}
    weights["h.0.attn.q_proj.weight"][:] = weights["h.0.attn.k_proj.weight"][:] = 1e30
    page = show(dlfc.parse(GPT).compile(weights).explore([[1, 2, 3]]))
    open_tab(page, "Attention")
    expect(page.locator("main")).to_contain_text("NaN")
    open_tab(page, "Next token")
    expect(page.locator("main")).to_contain_text("overflowed")


@slow
def test_decode_shows_its_cache_among_the_passes(show, gpt):
    page = show(gpt.explore(TEXT), **LAPTOP)
    open_tab(page, "Optimizer")
    page.get_by_role("option", name="decode").click()
    # 2 layers × (keys and values) × 300 × 8 × 4 bytes
    expect(page.locator(".cache")).to_contain_text("The KV cache: 37.5 KiB")
    expect(page.locator(".cache")).to_contain_text("reads 5 kept rows and writes one, of 300")
    expect(page.locator(".after")).to_contain_text("append")
    assert not page.get_by_role("tab", name="Gates").count()


@slow
def test_the_input_tab_shows_each_token_over_its_id(show, gpt):
    page = show(gpt.explore(TEXT))
    open_tab(page, "Input")
    assert page.locator(".token bdi").all_text_contents() == TEXT.split()
    assert page.locator(".token small").all_text_contents() == ["1", "2", "3", "4", "5", "6"]


@slow
def test_the_page_says_what_part_of_a_long_text_it_measures_and_shows(show, gpt):
    for words, basis in ((64, "on the input"), (65, "on the first 64 tokens")):
        page = show(gpt.explore("cat " * words), **LAPTOP)
        open_tab(page, "Optimizer")
        expect(page.locator(".report")).to_contain_text(basis)
    open_tab(page, "Input")
    expect(page.locator(".features h3")).to_contain_text("one step in 2")
    page.locator(".features .picture").focus()  # the middle row of 33, which is every second step
    expect(page.locator(".features .caption")).to_contain_text("It sees step 32 of the input.")
