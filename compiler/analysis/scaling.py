"""Whether a network scales its input itself.

Untrained weights suit values of about size 1, so raw pixels or prices must be scaled before they
reach the first weight matrix or kernel.
"""

from dlfc.compiler.ir.program import Category, Program

SCALING = (Category.SCALING, Category.NORMALIZATION)
STARTS_AS_IDENTITY = ("scale", "shift")  # untrained, these leave raw values as they are


def scales_its_input(program: Program, input_name: str) -> bool:
    """Whether a scaling or a normalization stands on every path from it to a weighted layer."""
    unscaled = {program.inputs[input_name]}
    for layer in program.layers.values():
        scales = layer.category in SCALING and layer.kind not in STARTS_AS_IDENTITY
        if not scales and not unscaled.isdisjoint(layer.sources):
            if layer.is_weighted:
                return False
            unscaled.add(layer)
    return True
