"""The four formats, users' text in them, and the options of `draw`."""

import json
import os
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pygraphviz
import pytest
from PIL import Image

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.frontend import compile_text
from dlfc.viz.diagram import STYLES, draw
from dlfc.viz.style.theme import THEMES
from support import geometry
from support.drawn_networks import program

SVG = "{http://www.w3.org/2000/svg}"
AWKWARD = ['a<b>&"c"', "$x^{$", "\\N\\l\\", '\\"', "<b>x</b>", "&lt;", "Свёртка", "畳み込み層"]


def named(name):
    """A network and its one layer under a name that only an imported file could have."""
    source = compile_text("network N { input image(2, 2, 1); flatten; dense(2) }")
    *others, last = source.root.children
    weights = tuple(replace(weight, owner=name) for weight in last.weights)
    last = replace(last, name=name, weights=weights)
    root = replace(source.root, children=(*others, last))
    return replace(source, name=name, root=root, outputs={"output": last})


def svg_words(text):
    return [each.text for each in ElementTree.fromstring(text).iter(f"{SVG}text")]


def saved(figure, path):
    figure.save(path)
    return path


@pytest.mark.parametrize("style", STYLES)
def test_every_style_is_written_in_every_format(style, tmp_path):
    figure = draw(program("lenet5"), style=style, theme="dark")
    svg = saved(figure, tmp_path / "net.svg").read_text(encoding="utf-8")
    assert svg == figure._repr_svg_()
    assert svg_words(svg) == geometry.words(figure.picture)
    pdf = saved(figure, tmp_path / "net.PDF").read_bytes()
    assert pdf.startswith(b"%PDF") and b"/FontFile2" in pdf
    with Image.open(saved(figure, tmp_path / "net.png")) as image:
        assert image.width / image.height == pytest.approx(
            figure.picture.bounds.width / figure.picture.bounds.height, rel=0.01
        )
        assert image.getpixel((2, 2))[:3] == tuple(bytes.fromhex(THEMES["dark"].paper[1:]))


@pytest.mark.parametrize("name", ["LeNet5", "$x^{$"])
def test_printed_text_lies_where_it_was_measured(name, tmp_path):
    figure = draw(named(name))
    title = geometry.texts(figure.picture)[0].bounds
    with Image.open(saved(figure, tmp_path / "net.png")) as image:
        scale = image.width / figure.picture.bounds.width
        strip = image.convert("L").crop((0, 0, image.width, (title.bottom + 1) * scale))
    rows, columns = np.nonzero(np.asarray(strip) < 128)
    assert [columns.min() / scale, columns.max() / scale] == pytest.approx(title[::2], abs=2.5)
    assert rows.min() / scale == pytest.approx(title.top, abs=4)


def test_the_users_matplotlib_settings_neither_apply_nor_change(tmp_path):
    figure = draw(program("xor"))
    usual = saved(figure, tmp_path / "usual.png").read_bytes()
    with matplotlib.rc_context({"text.usetex": True, "savefig.bbox": "tight", "font.size": 30}):
        before = matplotlib.rcParams.copy()
        assert saved(figure, tmp_path / "styled.png").read_bytes() == usual
        assert dict.__eq__(matplotlib.rcParams, before)


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("style", STYLES)
def test_names_stay_text_in_svg(name, style):
    figure = draw(named(name), style=style)
    svg = figure._repr_svg_()
    assert svg_words(svg).count(name) == (2 if style == "graph" else 1)
    listed = [each.get("data-layers", "[]") for each in ElementTree.fromstring(svg).iter()]
    assert [name] in map(json.loads, listed)
    assert geometry.flaws(figure, solid_cards=style == "graph") == []


@pytest.mark.parametrize("name", AWKWARD)
def test_names_stay_text_when_graphviz_reads_the_dot(name, tmp_path):
    dot = saved(draw(named(name)), tmp_path / "net.dot").read_text(encoding="utf-8")
    rendered = pygraphviz.AGraph(string=dot).draw(format="svg", prog="dot")
    assert svg_words(rendered).count(name) == 2


def test_control_characters_and_long_names_do_not_break_the_svg():
    figure = draw(named("a\x00\n\ud800\uffff" + "w" * 3000))
    assert svg_words(figure._repr_svg_().encode())[0].startswith("a" + "\ufffd" * 4)
    assert figure.picture.bounds.width < 1000


def test_dot_has_the_cards_the_frames_and_the_wires(tmp_path):
    graph = pygraphviz.AGraph(saved(draw(program("siamese")), tmp_path / "net.dot"))
    assert (len(graph.nodes()), len(graph.edges())) == (16, 15)
    assert [len(cluster.nodes()) for cluster in graph.subgraphs()] == [5, 5]


def test_the_output_does_not_depend_on_the_hash_seed(tmp_path):
    script = (
        "import sys, dlfc, importlib.resources as r\n"
        "for name in 'siamese', 'resnet18':\n"
        "    net = dlfc.load(r.files('dlfc.examples') / f'{name}.dl')\n"
        "    net.draw(stage='optimized').save(f'{sys.argv[1]}/{name}.svg')\n"
        "    net.draw(stage='backward').save(f'{sys.argv[1]}/{name}-backward.svg')\n"
        "    net.draw().save(f'{sys.argv[1]}/{name}.dot')\n"
        "assert 'matplotlib' not in sys.modules\n"
    )
    results = []
    for seed in "12":
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-c", script, tmp_path / seed], env=environment, check=True)
        results.append({path.name: path.read_bytes() for path in (tmp_path / seed).iterdir()})
    assert len(results[0]) == 6
    assert results[0] == results[1]


def test_the_gallery_is_up_to_date():
    gallery = runpy.run_path(str(Path(__file__).parents[4] / "docs" / "make_gallery.py"))
    pictures = gallery["pictures"]()
    assert sorted(pictures) == sorted(pictures[0].parent.iterdir())
    stale = [
        picture.name
        for picture in pictures
        if picture.read_text(encoding="utf-8") != gallery["figure"](picture)._repr_svg_()
    ]
    assert stale == [], "run python docs/make_gallery.py"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"style": "boxes"}, "choose graph, volumes or neurons"),
        ({"stage": "final"}, "choose source, optimized or backward"),
        ({"theme": "sepia"}, "choose light or dark"),
        ({"direction": "up"}, "choose down or right"),
        ({"color": ["red"]}, "choose category, params or macs"),
        ({"depth": -1}, "whole number"),
        ({"depth": 1.5}, "whole number"),
        ({"depth": 1, "style": "neurons"}, "leave out --depth"),
        ({"weights": {}}, "--style neurons"),
        ({"stage": "optimized", "style": "volumes"}, "--style graph"),
        ({"stage": "backward", "style": "neurons"}, "--style graph"),
    ],
)
def test_a_wrong_option_is_explained(options, message):
    with pytest.raises(Error, match=message):
        draw(program("lenet5"), **options)


@pytest.mark.parametrize(("file", "message"), [("a.jpg", ".svg, .png"), ("a.dot", "--style graph")])
def test_a_wrong_suffix_is_explained_and_nothing_is_written(file, message, tmp_path):
    with pytest.raises(Error, match=message):
        draw(program("xor"), style="neurons").save(tmp_path / file)
    assert list(tmp_path.iterdir()) == []
