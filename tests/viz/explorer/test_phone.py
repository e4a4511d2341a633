"""The page on a screen of 390 px."""

import pytest
from playwright.sync_api import expect

from support.browsers import PHONE, TABS, card, open_tab, placing, row


@pytest.fixture
def phone(visit, address):
    return visit(address, **PHONE)


def test_every_tab_fits_in_both_themes(phone):
    for scheme in ("light", "dark"):
        assert phone.evaluate("document.documentElement.style.colorScheme") == scheme
        for name in TABS:
            open_tab(phone, name)
            expect(phone.locator("main .panel").first).to_be_visible()
            assert phone.evaluate("document.documentElement.scrollWidth") <= 390
        phone.get_by_label("Switch between light and dark").click()


def test_every_button_is_large_enough_for_a_finger(phone):
    expect(phone.locator(".toggle")).to_be_visible()
    for name in TABS:
        open_tab(phone, name)
        sides = phone.locator("button:visible").evaluate_all(
            "(all) => all.flatMap((button) => [button.offsetWidth, button.offsetHeight])"
        )
        assert min(sides) >= 44


def test_the_page_scrolls_past_a_graph(phone):
    frame, before = phone.locator(".viewport"), placing(phone)
    expect(frame).to_have_css("touch-action", "pan-y")  # a swipe is left to the browser
    phone.get_by_label("Pan down").click()
    assert placing(phone)["y"] < before["y"]
    frame.hover()
    scrolled = phone.evaluate("scrollY")
    phone.mouse.wheel(0, 400)
    expect(phone.locator(".top")).not_to_be_in_viewport()
    assert phone.evaluate("scrollY") > scrolled


@pytest.mark.parametrize("browser", ["Chromium"], indirect=True)  # only it can be sent swipes
def test_one_finger_scrolls_the_page_and_two_pan_the_graph(visit, address):
    page = visit(address, **PHONE, has_touch=True, is_mobile=True)
    screen = page.context.new_cdp_session(page)

    def swipe_up(*columns):
        for kind, y in [("Start", 560), *(("Move", y) for y in range(550, 450, -10))]:
            fingers = [{"x": x, "y": y} for x in columns]
            screen.send(
                "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers}
            )
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    before = placing(page)
    swipe_up(120, 270)
    assert page.evaluate("scrollY") == 0
    assert placing(page)["y"] == pytest.approx(before["y"] - 100, abs=15)
    assert placing(page)["width"] == pytest.approx(before["width"], rel=0.02)
    swipe_up(200)
    assert page.evaluate("scrollY") > 0


@pytest.mark.parametrize("start", ["line", "card", "row"])
def test_the_arithmetic_is_on_the_screen_with_what_was_chosen(phone, start):
    part = {
        "line": phone.locator(".line", has_text="pool: maxpool"),
        "card": card(phone, "pool"),
        "row": row(phone, "pool"),
    }[start]
    part.click()
    expect(phone.locator(".details b", has_text="+ 1 = 8").first).to_be_in_viewport(ratio=0.99)
    box = part.bounding_box()
    assert 0 <= box["y"] <= phone.locator(".details").bounding_box()["y"] - box["height"]
    phone.get_by_label("Choose nothing").click()
    expect(phone.locator(".on")).to_have_count(0)
