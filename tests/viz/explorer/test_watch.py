"""`dlfc explore --watch`"""

import re
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from support.browsers import PIXELS, SOURCE, explore, placing, press, row

SOON = {"timeout": 20_000}


@contextmanager
def serving(source, *options):
    """Gives the address."""
    with explore(source, "--watch", *options) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


@pytest.fixture
def source(tmp_path):
    (tmp_path / "net.dl").write_text(SOURCE)
    return tmp_path / "net.dl"


@pytest.fixture
def watched(source):
    with serving(source) as address:
        yield source, address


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


@pytest.mark.slow
def test_an_error_can_be_dismissed_and_the_title_is_the_networks(watched, visit):
    source, address = watched
    page = visit(address)
    expect(page).to_have_title("Small · dlfc", **SOON)
    source.write_text(SOURCE.replace("maxpool", "maxpol"))
    page.get_by_label("Dismiss").click()
    expect(page.get_by_role("alert")).to_be_hidden()
    page.get_by_text("Show the problem").click()
    expect(page.get_by_role("alert")).to_contain_text("maxpol")
    press(page, "Escape")
    expect(page.get_by_role("alert")).to_be_hidden()
    source.write_text(SOURCE.replace("Small", "Other"))
    expect(page).to_have_title("Other · dlfc", **SOON)
    expect(page.get_by_text("Show the problem")).to_be_hidden()


@pytest.mark.slow
def test_the_choice_and_the_focus_follow_a_layer_whose_name_changes(watched, visit):
    source, address = watched
    page = visit(address)

    def save(*widths):
        layers = "\n".join(f"dense({width}) -> relu" for width in widths)
        source.write_text(f"network Chain {{\ninput vector(2)\n{layers}\n}}")
        expect(page.locator(".source")).to_contain_text(
            re.compile(".*".join(rf"dense\({x}\)" for x in widths)), **SOON
        )
        expect(page.locator("tbody tr")).to_have_count(1 + 2 * len(widths), **SOON)

    save(5, 7)
    row(page, "relu2").click()
    for widths, name in {(3, 5, 7): "relu3", (3, 5, 8): "relu3", (8, 9): "relu1"}.items():
        save(*widths)
        expect(page.locator("tr.on")).to_have_attribute("data-name", name)
        expect(row(page, name)).to_be_focused()
    page.get_by_label("Zoom in").focus()
    save(9)
    expect(page.locator(".on")).to_have_count(0)
    expect(page.get_by_label("Zoom in")).to_be_focused()


@pytest.mark.slow
def test_an_edit_that_outgrows_the_weights_or_the_input_is_still_shown(source, visit, model):
    weights, sample = source.with_name("net.safetensors"), source.with_name("x.npy")
    model.save(weights)
    np.save(sample, PIXELS)
    with serving(source, "--weights", weights, "--input", sample) as address:
        page = visit(address)
        expect(row(page, "stem")).to_contain_text("104", **SOON)
        source.write_text(SOURCE.replace("conv(4, 5", "conv(6, 5"))
        expect(row(page, "stem")).to_contain_text("156", **SOON)
        expect(page.get_by_role("alert")).to_contain_text("untrained")
        source.write_text(SOURCE.replace("16, 16", "32, 32"))
        expect(row(page, "stem")).to_contain_text("4×32×32", **SOON)
        expect(page.get_by_role("alert")).to_contain_text("no input")
        source.write_text(SOURCE)
        expect(page.get_by_role("alert")).to_be_hidden(**SOON)


@pytest.mark.slow
def test_without_watch_weights_that_do_not_fit_are_an_error(source, model):
    model.save(source.with_name("net.safetensors"))
    source.write_text(SOURCE.replace("conv(4, 5", "conv(6, 5"))
    output = source.with_name("page.html")
    assert explore(source, "--weights", source.with_name("net.safetensors"), "-o", output).wait()
    assert not output.exists()


@pytest.mark.slow
def test_the_page_recovers_after_a_restart(source, visit):
    with serving(source) as address:
        page = visit(address)
        row(page, "stem").click()
    expect(page.get_by_role("alert")).to_contain_text("has stopped", **SOON)
    source.write_text(SOURCE.replace("conv(4, 5", "conv(6, 5"))
    with serving(source):
        expect(row(page, "stem")).to_contain_text("156", **SOON)
        expect(row(page, "stem")).to_contain_class("on")
        expect(page.get_by_role("alert")).to_be_hidden()


@pytest.mark.slow
def test_watch_follows_a_used_file_from_before_it_exists(watched, visit):
    source, address = watched
    page = visit(address)
    expect(page).to_have_title("Small · dlfc", **SOON)
    source.write_text("use parts.units\nnetwork N {\n  input vector(4)\n  unit: Unit\n}")
    expect(page.get_by_role("alert")).to_contain_text("units.dl", **SOON)
    (source.parent / "parts").mkdir()
    for units in (3, 7):
        text = f"block Unit {{\n\n  dense({units})\n}}"
        (source.parent / "parts/units.dl").write_text(text)
        expect(row(page, "unit.dense1")).to_contain_text(f"{5 * units}", **SOON)
    page.get_by_role("group", name="parts/units.dl").get_by_role("option").click()
    expect(row(page, "unit.dense1")).to_contain_class("on")
    expect(row(page, "input")).not_to_contain_class("on")  # which is on line 3 as well
