"""The tabs Optimizer, Memory and Backward."""

import re

import pytest
from playwright.sync_api import expect

import dlfc
from support.browsers import (
    LAPTOP,
    downloaded,
    open_tab,
)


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


# The height of the smallest letters on the screen, and the texts that stick out of their cards.
LETTERS = """() => {
    const texts = [...document.querySelectorAll(".optimizer .card text")];
    const right = (element) => element.getBoundingClientRect().right;
    const zoom = ({ ownerSVGElement: svg }) =>
        svg.getBoundingClientRect().width / svg.viewBox.baseVal.width;
    const sticksOut = (text) => right(text) > right(text.parentNode.querySelector(".face"));
    return [
        Math.min(...texts.map((text) => text.getAttribute("font-size") * zoom(text))),
        texts.filter(sticksOut).map((text) => text.textContent),
    ];
}"""


def open_pass(page, name):
    open_tab(page, "Optimizer")
    page.get_by_role("option", name=name).click()


@pytest.mark.slow
def test_every_pass_can_be_read_on_a_laptop(visit, resnet):
    page = visit(resnet, **LAPTOP)
    open_tab(page, "Optimizer")
    for entry in page.get_by_role("option").all():
        entry.dispatch_event("click")
        smallest, sticking_out = page.evaluate(LETTERS)
        assert smallest >= 14
        assert not sticking_out
        assert page.locator(".rule-of-pass, .rule-of-pass > *").evaluate_all(
            "(all) => all.every((each) => each.scrollWidth <= each.clientWidth"
            " && each.scrollHeight <= each.clientHeight + 1)"
        )


@pytest.mark.slow
def test_each_folded_card_names_its_convolution_and_its_batch_norm(visit, resnet):
    page = visit(resnet, **LAPTOP)
    open_pass(page, "fold_batchnorm")
    folds = set()
    for _ in range(20):
        before = page.locator(".before .changed text:last-of-type").all_text_contents()
        after = page.locator(".after .changed text").all_text_contents()[2:]
        assert " ".join(after) == " + ".join(before)
        assert page.evaluate(LETTERS)[0] >= 18
        folds.add(tuple(before))
        page.get_by_label("The next place").dispatch_event("click")
    assert len(folds) == 20
    assert ("layer4.1.conv2", "layer4.1.bn2") in folds
    open_tab(page, "Whole graph")
    expect(page.locator(".after .changed")).to_have_count(20)


@pytest.mark.slow
def test_search_goes_to_the_place_of_a_layer(visit, resnet):
    page = visit(resnet)
    open_pass(page, "fold_batchnorm")
    page.get_by_label("Find a layer").fill("layer3.1.bn2")
    expect(page.locator(".after .changed")).to_contain_text("layer3.1.conv2")


def test_a_removed_node_leaves_its_neighbours_joined(show):
    source = "network N { input vector(3); a: dense(4) -> dropout(0.5) -> b: dense(2) -> relu }"
    page = show(dlfc.parse(source).compile().explore())
    open_pass(page, "identities")
    expect(page.locator(".before .changed")).to_contain_text("dropout1")
    expect(page.locator(".after .card text")).to_have_text(["dense: a", "dense: b"])
    expect(page.locator(".after .wire")).to_have_count(1)


def test_a_download_has_the_marks_and_its_own_name(page, downloads):
    open_pass(page, "fold_batchnorm")
    for side, changed in {"before": 2, "after": 1}.items():
        name = f"Small-fold_batchnorm-1-{side}.svg"
        figure = downloaded(page.locator(f".{side}"), downloads / name)
        marked = [each for each in figure.iter() if each.get("fill-opacity")]
        colour = page.locator(f".{side} .key").evaluate(
            "(key) => key.style.getPropertyValue('--mark')"
        )
        assert [each.get("fill") for each in marked] == [colour] * changed


@pytest.mark.slow
def test_a_winograd_kernel_says_what_its_size_is_of(visit, resnet):
    page = visit(resnet)
    open_tab(page, "Memory")
    page.locator(".chart .card", has_text="layer1.0.conv1").first.dispatch_event("click")
    expect(page.locator(".caption")).to_contain_text(
        re.compile(r"winograd in tiles of [\d×]+ outputs")
    )
