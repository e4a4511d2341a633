"""Fully connected layers."""

from collections.abc import Iterator, Mapping

from dlfc.compiler.base.notation import times
from dlfc.compiler.ir import Node
from dlfc.compiler.ir.program import Category, Fans
from dlfc.compiler.layers.arguments import Count, Flag, OptionalStep, StepValue
from dlfc.compiler.layers.definition import Role, layer
from dlfc.compiler.layers.site import Site
from dlfc.compiler.ops import Dense

StackStep = StepValue | tuple[str, Mapping[str, object]]  # a value, or a layer and its arguments


@layer(Category.DENSE, aliases="Linear LazyLinear FullyConnected fc Affine InnerProduct Gemm")
def dense(site: Site, units: Count, *, bias: Flag = True) -> Node:
    """Every output is a weighted sum of every input: y = W·x + b.

    It works on the last axis of a vector or of a value of two axes. Flatten an image first.
    """
    *rows, inputs = site.x.shape
    if len(rows) > 1:
        raise site.error(
            f"{site.name} takes a vector, but its input is {times(site.x.shape)}",
            help=f"put `flatten` before it, which gives {site.x.type.size:,} values, "
            f"or `global_avgpool`, which gives {rows[0]:,}",
        )
    weights = site.weight_and_bias((units, inputs), Fans(inputs, units), units * bias)
    site.explain_params(
        "inputs × width" + " + width" * bias, f"{inputs} × {units}" + f" + {units}" * bias
    )
    site.explain_product("MACs", "rows × " * len(rows) + "inputs × width", (*rows, inputs, units))
    return site.emit(Dense(), site.x, *weights)


@layer(Category.DENSE, role=Role.STACK, defaults={"activation": "relu"})
def pyramid(
    site: Site, first: Count, depth: Count, *, activation: OptionalStep = None
) -> Iterator[StackStep]:
    """The geometric pyramid rule: `depth` dense layers, each half as wide as the last.

    Each is followed by the activation, and widths round down. `pyramid(32, 3)` is 32, 16 and 8,
    named `pyramid1.dense1` and so on.
    """
    if depth > first.bit_length():
        raise site.error(
            f"halving {first} leaves no units after {first.bit_length()} layers, "
            f"but depth is {depth}",
            "depth",
            help="start wider, or use fewer layers",
        )
    for level in range(depth):
        yield "dense", {"units": first // 2**level}
        yield activation or ("relu", {})
