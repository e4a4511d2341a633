"""The page around a diagram: its shape, its printed width, its title and its legend."""

import re
from itertools import product
from xml.etree.ElementTree import fromstring

import pytest
from PIL import Image

from dlfc import Error
from dlfc.compiler.frontend import compile_text
from dlfc.viz.diagram import draw
from dlfc.viz.style.theme import CATEGORY_COLORS, THEMES, mix
from support.drawn_networks import program
from support.geometry import flaws, groups, texts, words

VIEWS = [{"style": "graph"}, {"style": "volumes"}, {"style": "neurons"}, {"stage": "backward"}]


@pytest.mark.parametrize("view", VIEWS, ids=str)
@pytest.mark.parametrize(("aspect", "ratio"), [("16:9", 16 / 9), (0.75, 3 / 4)])
def test_the_page_has_the_aspect(view, aspect, ratio):
    figure = draw(program("lenet5"), aspect=aspect, **view)
    assert figure.picture.bounds.width / figure.picture.bounds.height == pytest.approx(ratio)
    assert not flaws(figure, solid_cards="stage" in view or view["style"] == "graph")


def test_the_layout_follows_the_aspect():
    def shape(aspect):
        cards = groups(draw(program("vgg16"), aspect=aspect, direction="down").picture, "card")
        return len({round(card.bounds.left / 150) for card in cards})

    assert shape("3:1") > shape("1:3")


@pytest.mark.parametrize("view", VIEWS, ids=str)
@pytest.mark.parametrize(("width", "points"), [("8.5cm", 240.945), ("170 mm", 481.89)])
def test_text_is_seven_points_at_the_width(view, width, points):
    figure = draw(program("lenet5"), width=width, **view)
    svg = fromstring(figure._repr_svg_())
    assert float(svg.get("width").removesuffix("pt")) == pytest.approx(points, abs=0.01)
    scale = points / float(svg.get("viewBox").split()[2])
    assert scale * min(text.size for text in texts(figure.picture)) >= 6.999
    assert not flaws(figure, solid_cards=view.get("style", "graph") == "graph")


def test_png_and_pdf_have_the_physical_size(tmp_path):
    figure = draw(program("xor"), width="4in", aspect="1:1")
    figure.save(tmp_path / "a.png")
    figure.save(tmp_path / "a.pdf")
    with Image.open(tmp_path / "a.png") as image:
        inches = [side / image.info["dpi"][0] for side in image.size]
    assert inches == pytest.approx([4, 4], abs=0.01)
    box = re.search(rb"/MediaBox \[([^]]*)\]", (tmp_path / "a.pdf").read_bytes())[1]
    assert list(map(float, box.split())) == pytest.approx([0, 0, 288, 288])


def test_a_width_that_is_too_small_names_one_that_is_enough():
    with pytest.raises(Error, match="7 pt") as caught:
        draw(program("lenet5"), width="2cm")
    draw(program("lenet5"), width=re.search(r"[\d.]+cm", caught.value.diagnostics[0].help)[0])


@pytest.mark.parametrize(
    "options",
    [{"width": x} for x in (8.5, "8,5cm", "0cm", "-1in", "9999in", "3px")]
    + [{"aspect": x} for x in ("wide", "16:0", "0", "100:1", float("nan"), "")],
    ids=str,
)
def test_a_bad_size_is_an_error(options):
    with pytest.raises(Error, match=next(iter(options))):
        draw(program("xor"), **options)


@pytest.mark.parametrize("view", VIEWS, ids=str)
def test_the_title_can_be_left_out(view):
    figure = draw(program("lenet5"), title=False, **view)
    assert not {"LeNet5"} & set(words(figure.picture))
    assert not groups(figure.picture, "heading")


def test_titles_and_names_are_cut_only_for_want_of_room():
    call, name = "Inception(256, 160, 320, 32, 128, 128, 1024)", "the_first_of_the_mixed_blocks"
    net = compile_text(
        "block Inception(a, b, c, d, e, f, g) { dense(a + b + c + d + e + f + g) -> dense(4) }\n"
        f"network N {{ input vector(4); {name}: {call} }}"
    )
    assert {call, name} <= set(words(draw(net, depth=0).picture))
    assert any(word.endswith("…") for word in words(draw(net, depth=0, width="8.5cm").picture))


def fills(shapes):
    return {outline.fill for shape in shapes for outline in shape.outlines()} - {None}


def is_shade_of(fill, color, theme):
    """Whether it lies on the line from the paper, or from a card, to the colour."""
    bases, amounts = (theme.paper, theme.card), range(20, 101)
    return any(fill == mix(base, color, amount / 100) for base in bases for amount in amounts)


@pytest.mark.parametrize(
    ("name", "view"),
    [("lenet5", view) for view in VIEWS]
    + [("resnet18", VIEWS[0]), ("resnet18", VIEWS[1]), ("char_gpt", VIEWS[0])]
    + [("resnet18", {"depth": 0}), ("lenet_relu", {"stage": "optimized"})],
    ids=str,
)
def test_the_legend_has_exactly_the_colours_that_are_drawn(name, view):
    for theme, color in [*product(THEMES, ["category"]), ("light", "params"), ("dark", "macs")]:
        picture = draw(program(name), theme=theme, color=color, **view).picture
        colors = THEMES[theme]
        grey = mix(colors.wire, colors.paper, 0.62)
        meaningful = CATEGORY_COLORS.values() if color == "category" else [grey]
        drawn, listed = (
            {x for x in fills(shapes) if any(is_shade_of(x, each, colors) for each in meaningful)}
            for shapes in (groups(picture, "card"), groups(picture, "legend"))
        )
        if view.get("style") == "volumes":  # the lit top and end of a box are not its colour
            drawn &= {*meaningful, *fills(groups(picture, "close-up"))}
        assert listed == drawn
        assert drawn or color != "category"


def test_a_ring_is_explained_only_where_there_is_one():
    for aspect in "1:3", "1:1", "3:1":
        picture = draw(program("unet"), style="volumes", aspect=aspect).picture
        has_ring = any(words(card) == ["1"] for card in groups(picture, "card"))
        assert has_ring == ("goes on at the same number" in words(picture))
