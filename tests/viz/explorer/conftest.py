"""A test that uses `visit`, `show` or `page` runs in Chromium and, marked as slow, in Firefox."""

from itertools import count

import pytest
from playwright.sync_api import sync_playwright

import dlfc
from support.browsers import EXAMPLES, PIXELS, SOURCE, launch


@pytest.fixture(scope="module")
def playwright():
    """It runs an event loop, which would be in the way of other modules' tests."""
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(
    scope="module", params=["Chromium", pytest.param("Firefox", marks=pytest.mark.slow)]
)
def browser(playwright, downloads, request):
    browser = launch(playwright, request.param, downloads)
    yield browser
    browser.close()


@pytest.fixture
def visit(browser):
    """Opens an address. Afterwards no page may have logged an error, nor a file made a request."""
    faults, contexts = [], []

    def log(message):
        if "net::ERR_" not in message.text:  # a watching page, whose server has stopped
            faults.append(message.text)

    def visit(address, width=1366, height=800, **options):
        is_file = address.startswith("file:")
        size = {"width": width, "height": height}
        contexts.append(browser.new_context(viewport=size, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", log)
        if is_file:
            page.on("request", lambda request: request.url == address or faults.append(request))
        page.goto(address)
        assert not faults
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def show(visit, tmp_path):
    """Saves what `model.explore` returns, and opens it."""
    numbers = count()

    def show(explored, **options):
        path = tmp_path / f"page{next(numbers)}.html"
        explored.save(path)
        return visit(path.as_uri(), **options)

    return show


@pytest.fixture(scope="session")
def model():
    model = dlfc.parse(SOURCE).compile()
    model.classes = ["ant", "bee", "cat"]
    return model


@pytest.fixture(scope="session")
def address(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("explorer") / "small.html"
    model.explore(PIXELS).save(path)
    return path.as_uri()


@pytest.fixture
def page(visit, address):
    return visit(address)


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="session")
def resnet(tmp_path_factory):
    """The address of ResNet-18's page."""
    path = tmp_path_factory.mktemp("explorer") / "resnet18.html"
    dlfc.load(EXAMPLES / "resnet18.dl").compile(optimize=False).explore().save(path)
    return path.as_uri()
