"""The explorer's page, driven in a real browser."""

import json
import signal
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import dlfc
from dlfc.viz.explorer import page_text
from support.browsers import PIXELS, SOURCE, TABS, card, open_tab, placing, row

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.mark.parametrize("start", ["line", "card", "row"])
def test_a_line_a_card_and_a_row_choose_each_other(page, start):
    parts = {
        "line": page.locator(".line", has_text="pool: maxpool"),
        "card": card(page, "pool"),
        "row": row(page, "pool"),
    }
    parts[start].click()
    for part in parts.values():
        expect(part).to_contain_class("on")
    expect(page.locator(".on")).to_have_count(3)
    expect(page.locator(".details")).to_contain_text("⌊(16 + 0 − 2) / 2⌋ + 1 = 8")


def test_pan_and_zoom(page):
    before = placing(page)
    frame = page.locator(".viewport").bounding_box()
    page.mouse.move(frame["x"] + 20, frame["y"] + 100)
    page.mouse.down()
    page.mouse.move(frame["x"] + 70, frame["y"] + 130, steps=2)
    page.mouse.up()
    assert placing(page)["x"] - before["x"] == pytest.approx(50, abs=0.1)
    page.get_by_label("Zoom in").click()
    assert placing(page)["width"] > 1.2 * before["width"]
    page.get_by_label("Fit the whole picture").click()
    assert placing(page)["height"] <= frame["height"]


def test_blocks_open_and_close_and_search_opens_them(page):
    page.get_by_label("Close all blocks").click()
    expect(row(page, "body.second")).to_have_count(0)
    card(page, "body").dblclick()
    expect(row(page, "body.second")).to_be_visible()
    page.get_by_label("Close body", exact=True).click()
    expect(card(page, "second")).to_have_count(0)
    page.get_by_label("Find a layer").fill("second")
    expect(card(page, "second")).to_contain_class("on")


@pytest.mark.parametrize("style", ["Blocks", "Graph", "Volumes"])
def test_each_style_is_linked_and_downloads(page, style):
    open_tab(page, style)
    row(page, "stem").click()
    expect(page.locator(".diagram .card.on")).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_label("Download the figure").click()
    assert download.value.suggested_filename == f"Small-{style.lower()}.svg"
    figure = ElementTree.parse(download.value.path()).getroot()
    assert "771" in "".join(figure.itertext())  # the head: 4×8×8 × 3 + 3


def test_the_optimizer_shows_a_fold_and_a_refusal(page):
    open_tab(page, "Optimizer")
    page.get_by_role("option", name="fold_batchnorm").click()
    expect(page.locator(".before .changed")).to_have_count(2)
    expect(page.locator(".after .changed")).to_have_count(1)
    expect(page.locator(".algebra")).to_contain_text("γ")
    expect(page.locator(".figure", has_text="Nodes")).to_contain_text("1 saved")
    change = page.locator(".figure", has_text="Change in the output").locator("b").inner_text()
    assert change == "none" or float(change) < 1e-4
    page.get_by_role("option", name="fold_scaling").click()
    expect(page.locator("article", has_text="Not here")).to_contain_text("border")


def test_the_memory_chart_names_its_buffers(page):
    open_tab(page, "Memory")
    page.locator(".chart .card", has_text="body.first").click()
    expect(page.locator(".caption")).to_contain_text("1 KiB")  # 4×8×8 values of 4 bytes


def test_each_buffer_of_one_layer_has_its_own_caption(visit, tmp_path):
    network = dlfc.parse("network Twice { input tensor(4, 2, 2); groupnorm(2) }")
    network.compile().explore().save(tmp_path / "page.html")
    page = visit((tmp_path / "page.html").as_uri())
    open_tab(page, "Memory")
    titles = page.locator(".chart .card title").all_text_contents()
    assert len({title.partition(":")[0] for title in titles}) < len(titles)
    for buffer, title in zip(page.locator(".chart .card").all(), titles, strict=True):
        buffer.click()
        expect(page.locator(".caption")).to_contain_text(title)


def test_a_gradient_stands_beside_its_forward_node(page):
    open_tab(page, "Backward")
    pair = page.locator(".pair", has=page.locator("h3:text-is('stem')"))
    expect(pair.locator("div").first).to_contain_text("conv(")
    expect(pair.locator("div").last).to_contain_text("∇stem.weight")
    pair.click()
    expect(page.locator(".diagram .card.on")).not_to_have_count(0)


def test_the_input_tab_shows_this_samples_numbers(page, model):
    open_tab(page, "Input")
    expect(page.locator(".maps .picture")).to_have_count(4)
    expect(page.locator(".filters .picture")).to_have_count(4)
    scores = model(PIXELS)[0]
    best = page.locator(".barred").first
    expect(best).to_have_text(f"{model.classes[scores.argmax()]}{scores.max():.3f}")
    inactive = np.mean(model.activations(PIXELS)["cut"] == 0)
    expect(page.get_by_role("option", name="cut")).to_contain_text(f"{inactive:.0%} off")


def test_pointing_at_a_cell_shows_its_receptive_field(page):
    open_tab(page, "Input")
    page.get_by_role("option", name="pool").click()
    picture = page.locator(".maps .picture").first
    cell = picture.bounding_box()["width"] / 8
    picture.hover(position={"x": 4.5 * cell, "y": 2.5 * cell})
    # Cell (2, 4) pools rows 4–5 and columns 8–9, and the kernel reaches 2 further on each side.
    expect(page.locator(".caption")).to_contain_text("rows 2–7 and columns 6–11")
    expect(page.locator(".matrix .seen")).to_have_text(list(map(str, PIXELS[0, 0, 2:8, 6:12].flat)))
    box, whole = (page.locator(f".input .{part}").bounding_box() for part in ("mark", "picture"))
    assert (box["x"] - whole["x"]) / whole["width"] == pytest.approx(6 / 16, abs=0.01)


def test_it_works_from_the_keyboard(page):
    def tab_to(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reaches {selector}")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    tab_to(".viewport")
    before = placing(page)
    press("ArrowDown", "ArrowDown", "ArrowDown", "+")
    expect(row(page, "stem")).to_contain_class("on")
    assert placing(page)["width"] > before["width"]
    tab_to("tr")
    press("End")
    expect(page.locator(".details h3")).to_have_text("softmax1")
    press("/", *"pool")
    tab_to("nav button")
    press("End")
    tab_to(".maps .picture")
    press("ArrowLeft")
    expect(page.locator(".caption")).to_contain_text("pool[0, 4, 3]")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_tab_fits_a_phone(visit, address, scheme):
    page = visit(address, width=390, color_scheme=scheme)
    assert page.evaluate("document.documentElement.style.colorScheme") == scheme
    for name in TABS:
        open_tab(page, name)
        expect(page.locator("main .panel").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_markup_in_names_stays_text(visit, tmp_path):
    markup = "</script><script>console.error(1)</script><!--<img src=x>"
    model = dlfc.parse(f"# {markup}\n{SOURCE}").compile()
    model.classes = [markup] * 3
    # Layer names from ONNX files can be any text, so one is put into the data in place of `pool`.
    data = json.dumps(model.explore(PIXELS, name=markup).data).replace('"pool"', f'"{markup}"')
    path = tmp_path / "page.html"
    path.write_text(page_text(json.loads(data)), encoding="utf-8")
    page = visit(path.as_uri())
    expect(page.locator(".line").first).to_contain_text(markup)
    expect(page.locator(".table")).to_contain_text(markup)
    for name in TABS:
        open_tab(page, name)
        expect(page.locator("script, img")).to_have_count(2)
    expect(page.locator(".barred").first).to_contain_text(markup)


@pytest.mark.parametrize(
    "body",
    [
        "input vector(3)\n relu",
        "input tensor(2, 40)\n conv(3, 5) -> relu -> flatten -> dense(1)",
        "input image(8, 8, rgb)\n flatten -> dense(40) -> relu -> dense(2)",
        "a: input vector(2)\n b: input vector(2)\n sum: add(a, b) -> dense(2)",
    ],
)
def test_every_layer_of_other_networks_can_be_shown(visit, tmp_path, body):
    network = dlfc.parse(f"network Other {{\n{body}\n}}")
    feeds = {name: np.ones((1, *layer.shape)) for name, layer in network.program.inputs.items()}
    network.compile().explore(feeds).save(tmp_path / "page.html")
    page = visit((tmp_path / "page.html").as_uri())
    for name in TABS:
        open_tab(page, name)
    expect(page.get_by_role("option")).to_have_count(len(network.program.layers))
    for option in page.get_by_role("option").all():
        option.click()
        page.locator(".features .picture").first.hover()
        expect(page.locator(".caption")).to_contain_text("≈")


def test_a_step_of_a_sequence_shows_the_tokens_that_it_sees(visit, tmp_path):
    body = "input tokens(9, 2000); embedding(4) -> gru(4) -> attention(2, causal=true)"
    model = dlfc.parse(f"network Words {{ {body} }}").compile()
    model.explore([[1234, 7, 1999, 5]]).save(tmp_path / "page.html")
    page = visit((tmp_path / "page.html").as_uri())
    for name in TABS:
        open_tab(page, name)
    page.get_by_role("option", name="attend").click()
    picture = page.locator(".features .picture").first
    picture.hover(position={"x": 5, "y": 2.5 * picture.bounding_box()["height"] / 4})
    expect(page.locator(".caption")).to_contain_text("It sees steps 0–2")
    expect(page.locator(".matrix .seen")).to_have_text(["1234", "7", "1999"])


def explore(*arguments, **options):
    command = [sys.executable, "-m", "dlfc", "explore", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def test_resnet50s_page_is_under_5_megabytes(tmp_path):
    assert explore(EXAMPLES / "resnet50.dl", "-o", tmp_path / "page.html").wait() == 0
    assert "layer4.2.conv3" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert (tmp_path / "page.html").stat().st_size < 5e6


def test_a_page_names_no_folder(tmp_path):
    (tmp_path / "net.dl").write_text(SOURCE)
    Image.fromarray(PIXELS[0, 0]).save(tmp_path / "ramp.png")
    output = tmp_path / "page.html"
    assert explore(tmp_path / "net.dl", "--input", tmp_path / "ramp.png", "-o", output).wait() == 0
    text = output.read_text(encoding="utf-8")
    assert "ramp.png" in text
    assert tmp_path.name not in text


@pytest.fixture
def watched(tmp_path):
    source = tmp_path / "net.dl"
    source.write_text(SOURCE)
    with explore(source, "--watch") as server:
        yield source, server.stdout.readline().strip()
        server.send_signal(signal.SIGTERM)


def test_watch_follows_saves_and_keeps_the_view(watched, visit):
    source, address = watched
    page = visit(address)
    row(page, "stem").click()
    page.get_by_label("Zoom in").click()
    before = placing(page)
    source.write_text(SOURCE.replace("conv(4, 5", "conv(6, 5"))
    expect(row(page, "stem")).to_contain_text("156", timeout=20_000)
    expect(row(page, "stem")).to_contain_class("on")
    assert placing(page) == before
    source.write_text(SOURCE.replace("maxpool", "maxpol"))
    expect(page.get_by_role("alert")).to_contain_text("maxpool", timeout=20_000)
    expect(row(page, "stem")).to_contain_text("156")
    source.write_text(SOURCE)
    expect(page.get_by_role("alert")).to_be_hidden(timeout=20_000)


def test_watch_answers_only_to_its_own_name(watched):
    address = urlsplit(watched[1])
    assert address.hostname == "127.0.0.1"
    for host, status in {address.netloc: 200, "elsewhere.invalid": 403}.items():
        connection = HTTPConnection(address.hostname, address.port)
        connection.request("GET", "/", headers={"Host": host})
        assert connection.getresponse().status == status
        connection.close()
