"""Any valid program gets a picture that can be read."""

import pytest

from dlfc.compiler.base.limits import LimitError
from dlfc.compiler.frontend import compile_text
from dlfc.viz.diagram import draw
from support import geometry

MANY = [f"v{index}" for index in range(300)]
SOURCES = {
    "all different": "network N { input vector(4); for i in range(1500) { dense(4 + i) } }",
    "deep recursion": """
        block Nest(n) { dense(4); if n > 0 { repeat 1 { { add(input, Nest(n - 1)); relu } } } }
        network N { input vector(4); Nest(98) }""",
    "wide recursion": """
        block Fork(n) { if n > 0 { add(Fork(n - 1), Fork(n - 1)) } else { dense(4) } }
        network N { input vector(4); Fork(9) }""",
    "many inputs": "network N {"
    + "".join(f"{name}: input vector(2)\n" for name in MANY)
    + f"concat({', '.join(MANY)}) }}",
    "many outputs": "network N { x: input vector(2)\n"
    + "".join(f"x -> {name}: dense(2)\n" for name in MANY)
    + f"output {', '.join(MANY)} }}",
}


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.slow
def test_it_fits_a_page_and_accounts_for_every_layer(name):
    source = compile_text(SOURCES[name])
    figure = draw(source)
    assert geometry.flaws(figure) == []
    assert geometry.smallest_text_on_a4(figure) >= 7
    cards = geometry.groups(figure.picture, "card")
    assert {layer for each in cards for layer in each.layers} == set(source.layers)


def test_ten_thousand_equal_layers_are_one_card():
    figure = draw(compile_text("network N { input vector(4); repeat 10000 { dense(4) } }"))
    assert {"×10,000", "10,000 × 20 =", "200,000 params"} <= set(geometry.words(figure.picture))


def test_an_impossible_depth_is_refused():
    with pytest.raises(LimitError, match=r"(?s)limit.*smaller --depth"):
        draw(compile_text(SOURCES["all different"]), depth=1)
