"""Advice that must fit the case at hand."""

import pytest

import dlfc


@pytest.mark.parametrize(
    ("steps", "warns"),
    [
        ("dense(4) -> dense(2)", True),
        ("dense(4) -> identity -> dense(4)", True),
        ("dense(8) -> dense(16)", True),
        ("dense(7) -> dense(8)", False),
        ("dense(1, bias=false) -> dense(2)", False),
        ("dense(8); add(identity, dense(8))", False),
        ("dense(4) -> code: identity; y: dense(2); output y, code", False),
    ],
)
def test_two_dense_layers_are_fine_as_a_bottleneck_or_with_a_second_reader(steps, warns):
    warnings = dlfc.parse(f"network N {{ input vector(8); {steps} }}").warnings
    assert ["no activation between" in each.message for each in warnings] == [True] * warns


@pytest.mark.parametrize(
    "operand",
    [
        "repeat 3 { relu }",
        "relu -> repeat 3 { relu }",
        "for i in range(2) { relu }",
        "if true { relu }",
        "repeat (3) { relu }",
    ],
)
def test_a_loop_as_an_operand_belongs_in_a_block(operand):
    with pytest.raises(dlfc.Error, match="in a `block`"):
        dlfc.parse(f"network N {{ input vector(8); add(input, {operand}) }}")
