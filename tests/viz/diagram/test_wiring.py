"""Every figure tells the truth: its wires are the program's, and no closed part hides one."""

import random
from dataclasses import replace

import pytest

from dlfc.compiler.frontend import compile_text
from dlfc.viz.diagram import draw
from dlfc.viz.diagram.canvas.shapes import Point, group, wire
from support import geometry
from support.drawn_networks import program, tangle
from support.famous import SOURCES, famous, flat_source
from support.wiring import untruths

STYLES = ["graph", "volumes"]
BLOCKS = """
block Res() { add(input, conv(4, 3, padding=1) -> relu -> conv(4, 1)) -> relu }
block Branches(n) { concat(conv(1, 1), conv(n, 1) -> conv(2, 1), maxpool(1) -> conv(1, 1)) }
block Tapped(n) { conv(n, 1) -> tap: conv(4, 1); conv(4, 3, padding=1) -> tanh }
block Dense() { repeat 4 { concat(input, relu -> conv(2, 1)) }; conv(4, 1) }
block Skipping(d) {
    z: conv(4, 3, dilation=d, padding=d); tap: conv(4, 1); add(input, z -> conv(4, 1))
}
"""


def random_network(seed):
    """A trunk of blocks, loops and layers, with long skips and side heads from anywhere."""
    chance = random.Random(seed)
    lines, values, outputs = ["v: input tensor(4, 8, 8)"], ["v"], []
    for index in range(chance.choice([4, 8, 14, 40])):
        name, size, count = f"v{index}", chance.randint(2, 30), chance.randint(2, 5)
        taps = [f"{name}.{copy}.b.tap" for copy in range(count)]
        step, inner = chance.choice([
            ("Res", []),
            (f"Branches({size})", []),
            (f"Tapped({size})", [f"{name}.tap"]),
            ("Dense", []),
            ("identity", []),
            (f"repeat {count} {{ Res }}", []),
            (f"repeat {count} {{ b: Tapped(4) }}", [chance.choice(taps)]),
            (f"for i in range({count}) {{ b: Skipping(i + 1) }}", taps),
            (f"{{ conv({size}, 1) -> relu -> conv(4, 1) }}", []),
            (f"add(conv(4, 1), {chance.choice(values)})", []),
            (f"add(conv(4, 1), {chance.choice(values)} -> conv(4, 1))", []),
        ])  # fmt: skip
        lines.append(f"{name}: {step}")
        if len(inner) > 1:
            lines.append(f"add({', '.join(inner)}, {name})")
        values += [name, *inner[:1]]
    lines.append("last: conv(2, 1)")
    for index, value in enumerate(chance.sample(values, chance.randint(0, 4))):
        lines.append(f"{value} -> conv(3, 1) -> global_avgpool -> head{index}: dense(2)")
        outputs.append(f"head{index}")
    lines.append(f"output {', '.join(['last', *outputs])}")
    return BLOCKS + "network Random {\n" + "\n".join(lines) + "\n}"


def random_ladder(seed):
    """Levels with or without skips, layers on the skips, and heads that may end in one concat."""
    chance = random.Random(seed)
    levels, lines, heads = chance.randint(2, 4), ["input tensor(4, 32, 32)"], []
    for level in range(levels):
        lines.append(f"d{level}: {chance.choice(['Res', 'conv(4, 3, padding=1)'])}; maxpool(2)")
        heads.append(f"d{level}")
    lines.append("bottom: conv(4, 1)")
    heads.append("bottom")
    for level in reversed(range(levels)) if chance.random() < 0.7 else ():
        on_skip = chance.choice(["", "-> conv(4, 1)", "-> conv(4, 1) -> maxpool(1)"])
        lines.append(f"u{level}: add(upsample(2), d{level} {on_skip}); Res")
        heads.append(f"u{level}")
    lines.append("conv(2, 1) -> conv(3, 1) -> last: flatten")
    heads = chance.choices(heads, k=chance.randint(0, 4))
    lines += [f"{x} -> conv(2, 1) -> h{index}: flatten" for index, x in enumerate(heads)]
    results = ", ".join(["last", *(f"h{index}" for index in range(len(heads)))])
    lines.append(f"concat({results})" if heads and chance.random() < 0.5 else f"output {results}")
    return BLOCKS + "network Ladder {\n" + "\n".join(lines) + "\n}"


def check(source, style, **options):
    figure = draw(source, style=style, **options)
    assert untruths(figure, source) == []
    assert geometry.confusions(figure) == []
    return figure


def seeds(quick, slow):
    return [pytest.param(x, marks=[pytest.mark.slow] * (x >= quick)) for x in range(slow)]


@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.slow), *seeds(5, 24)[1:]])
def test_a_random_network_is_drawn_as_it_is_wired(seed):
    source = compile_text(random_network(seed))
    style = STYLES[seed % 2]
    check(compile_text(flat_source(source)) if seed % 4 > 1 else source, style)
    for depth in range(3):
        check(source, style, depth=depth)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("seed", seeds(5, 24))
def test_a_random_ladder_is_drawn_as_it_is_wired(seed, style):
    direction = [None, None, "down", "right"][seed % 4]
    figure = check(compile_text(random_ladder(seed)), style, direction=direction)
    assert geometry.flaws(figure, solid_cards=style == "graph") == []


@pytest.mark.parametrize("seed", seeds(4, 24))
def test_a_tangle_is_drawn_as_it_is_wired(seed):
    check(compile_text(tangle(seed)), STYLES[seed % 2])


@pytest.mark.parametrize("style", STYLES)
def test_a_gap_ends_where_a_side_head_leaves(style):
    layers = (f"v{index}: conv({4 + index}, 2)" for index in range(300))
    source = compile_text(
        f"network Long {{ input tensor(3, 400); {'; '.join(layers)}\n"
        "v100 -> a: conv(1, 1); v200 -> b: conv(1, 1); output v299, a, b }"
    )
    figure = check(source, style)
    assert any("⋯" in word for word in geometry.words(figure.picture))
    assert [geometry.card(figure, x).layers[-1] for x in ("v100", "v200")] == ["v100", "v200"]


@pytest.mark.slow
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    ("name", "flat"),
    [(x, flat) for x in SOURCES for flat in (False, True)[: 1 + (x != "retinanet")]],
)
def test_a_famous_network_is_whole_true_and_fits_a_slide(name, flat, style):
    source = famous(name, flat)
    figure = check(source, style)
    assert geometry.flaws(figure, solid_cards=style == "graph") == []
    assert not any("⋯" in word for word in geometry.words(figure.picture))
    box = figure.picture.bounds
    assert 9 * min(842 / box.width, 595 / box.height) >= 7


def test_the_reading_notices_a_false_wire_and_a_missing_one():
    source = program("lenet5")
    figure = draw(source)
    ends = (geometry.card(figure, name).bounds for name in ("conv1", "dense1"))
    false = wire([Point(box.left, box.centre.y) for box in ends], "#000000")
    (found,) = untruths(replace(figure, picture=group([figure.picture, false])), source)
    assert "a false wire" in found
    bare = replace(figure, picture=group(geometry.groups(figure.picture, "card")))
    assert len(untruths(bare, source)) == len(bare.picture.shapes) - 1
