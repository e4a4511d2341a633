"""The colours can be told apart, and text can be read on them."""

from itertools import combinations, pairwise

import pytest

from dlfc.compiler.ir.program import Category
from dlfc.viz.style.theme import CATEGORY_COLORS, THEMES, ink_on, luminance


def contrast(first, second):
    """As the web's accessibility guidelines define it: 1 for none, 4.5 for readable text."""
    darker, lighter = sorted((luminance(first), luminance(second)))
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize("category", Category)
def test_text_can_be_read_on_every_category(category):
    assert contrast(CATEGORY_COLORS[category], ink_on(CATEGORY_COLORS[category])) >= 4.5


def test_the_categories_that_fill_large_areas_differ_in_greyscale():
    large = [Category.INPUT, Category.CONVOLUTION, Category.DENSE, Category.POOLING, Category.MERGE]
    for first, second in combinations(large, 2):
        assert contrast(CATEGORY_COLORS[first], CATEGORY_COLORS[second]) >= 1.3


@pytest.mark.parametrize("theme", THEMES.values(), ids=THEMES)
@pytest.mark.parametrize("category", [Category.ATTENTION, Category.RECURRENT])
def test_the_dark_colours_of_sequences_stand_out_from_the_paper(theme, category):
    assert contrast(CATEGORY_COLORS[category], theme.paper) >= 3  # the guidelines' least for shapes


@pytest.mark.parametrize("theme", THEMES.values(), ids=THEMES)
def test_text_can_be_read_and_more_stands_out_more(theme):
    for background in (theme.paper, theme.card, theme.panel):
        inks = theme.muted, theme.shared, theme.gradient
        assert min(contrast(background, ink) for ink in inks) >= 4.5
    steps = [contrast(theme.paper, theme.heat(tenth / 10)) for tenth in range(11)]
    assert all(less < more for less, more in pairwise(steps))
