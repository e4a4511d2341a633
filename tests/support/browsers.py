"""Starting the machine's own browsers, and finding one's way around the explorer's page."""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import Error

EXAMPLES = Path(__file__).parents[2] / "examples"
PROGRAMS = {
    "Chromium": ("chromium", "chromium-browser", "google-chrome"),
    "Firefox": ("firefox-esr", "firefox"),
}
# Playwright turns off updates and telemetry. With these, a browser cannot look up any host at all.
CHROMIUM_ARGUMENTS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}

LAPTOP, PHONE = {"width": 1366, "height": 680}, {"width": 390, "height": 740}
TABS = ("Network", "Optimizer", "Memory", "Backward", "Input")

SOURCE = """block Twice(width) {
    first: conv(width, 3, padding=1) -> relu
    second: conv(width, 3, padding=1) -> relu
}
network Small {
    input image(16, 16, gray)
    normalize([120], [60])
    stem: conv(4, 5, padding=2) -> norm: batchnorm -> cut: relu
    pool: maxpool(2)
    body: Twice(4)
    flatten -> head: dense(3) -> softmax
}
"""
PIXELS = np.arange(256, dtype=np.uint8).reshape(1, 1, 16, 16)


def launch(playwright, name, downloads=None):
    path = next(filter(None, map(shutil.which, PROGRAMS[name])), None)
    if path is None:
        pytest.skip(f"there is no {name} on the PATH")
    if name == "Chromium":
        arguments = [*CHROMIUM_ARGUMENTS, "--no-proxy-server"]
        return playwright.chromium.launch(executable_path=path, args=arguments)
    # This channel drives an unmodified Firefox, through WebDriver BiDi.
    browser = playwright.firefox.launch(
        executable_path=path,
        channel="moz-firefox",
        downloads_path=downloads,
        firefox_user_prefs=FIREFOX_PREFERENCES,
    )
    try:
        browser.new_context().close()
    except Error as error:
        browser.close()
        if "unknown command" not in error.message:
            raise
        pytest.skip("this Playwright is too new for this Firefox; see pyproject.toml")
    return browser


def open_tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()


def row(page, name):
    return page.locator(f"tr[data-name='{name}']")


def card(page, note):
    return page.locator(".diagram .card", has=page.locator(f"text:text-is('{note}')"))


def placing(page):
    return page.locator(".viewport > svg").first.bounding_box()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def tab_to(page, selector):
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.locator(f"{selector}:focus").count():
            return
    pytest.fail(f"Tab never reaches {selector}")


def double_click(locator):
    """In Firefox, Playwright's two clicks never count as a double one."""
    locator.dblclick()
    if locator.page.context.browser.browser_type.name == "firefox":
        locator.dispatch_event("dblclick")


def downloaded(around, path):
    """Press the SVG button, and read the file that it must give. `path` is in `downloads`."""
    button = around.get_by_label("Download the figure")
    if button.page.context.browser.browser_type.name == "chromium":
        with button.page.expect_download() as download:
            button.click()
        assert download.value.suggested_filename == path.name
        download.value.save_as(path)
    else:  # Firefox saves the file, but does not tell Playwright
        button.click()
        deadline = time.monotonic() + 20
        while not (path.exists() and path.stat().st_size) and time.monotonic() < deadline:
            time.sleep(0.05)
    figure = ElementTree.parse(path).getroot()
    path.unlink()
    return figure


def explore(*arguments, **options):
    command = [sys.executable, "-m", "dlfc", "explore", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
