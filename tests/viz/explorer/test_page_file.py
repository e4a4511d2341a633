"""The page as a file: its size, and what it may hold."""

import json
import re

from PIL import Image
from playwright.sync_api import expect

import dlfc
from dlfc.viz.explorer import page_text
from support.browsers import (
    EXAMPLES,
    PIXELS,
    SOURCE,
    TABS,
    explore,
    open_tab,
)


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


def test_no_two_scripts_declare_one_name():
    """They are joined, and a later function would silently replace an earlier one."""
    names = re.findall(r"^(?:async )?(?:const|let|function) (\w+)", page_text(None), re.MULTILINE)
    assert len(names) > 100
    assert {name for name in names if names.count(name) > 1} == set()
