"""Whether a network scales its input itself."""

import pytest

from dlfc.compiler.analysis.scaling import scales_its_input
from support.networks import network


@pytest.mark.parametrize(
    ("steps", "scales"),
    [
        ("dense(2)", False),
        ("dense(2) -> batchnorm", False),
        ("dropout -> part(0, 4) -> reshape(1, 4) -> conv(2, 3)", False),
        ("concat(rescale(0.1), identity) -> dense(2)", False),
        ("add(rescale(0.1) -> dense(2), dense(2))", False),
        ("scale -> shift -> dense(2)", False),
        ("rescale(0.1) -> dense(2)", True),
        ("normalize(5, 2) -> dense(2)", True),
        ("dropout -> batchnorm -> dense(2)", True),
        ("reshape(2, 3) -> flatten -> layernorm -> dense(2)", True),
        ("concat(part(0, 2) -> rescale(0.1), part(2, 4) -> batchnorm) -> dense(2)", True),
    ],
)
def test_every_path_to_the_first_weights_must_be_scaled(steps, scales):
    program = network(f"x: input vector(6); {steps}").program
    assert scales_its_input(program, "x") is scales


def test_each_input_has_its_own_answer():
    body = "a: input vector(2); b: input vector(2); concat(a -> batchnorm, b) -> dense(1)"
    program = network(body).program
    assert [scales_its_input(program, name) for name in "ab"] == [True, False]
