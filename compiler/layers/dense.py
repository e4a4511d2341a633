"""Fully connected layers."""

from dlfc.compiler import ops
from dlfc.compiler.base import fixes
from dlfc.compiler.base.notation import times
from dlfc.compiler.ir import Node
from dlfc.compiler.ir.program import Category, Effect, LayerFacts, Notation, VarianceScaling
from dlfc.compiler.layers.arguments import Count, Flag, OptionalStep
from dlfc.compiler.layers.context import LayerContext
from dlfc.compiler.layers.definition import Role, Stack, StackStep, layer

DENSE = LayerFacts(
    Category.DENSE, Effect.WEIGHTS, Notation("matrix"), keeps_shape=False, units_axis=-1
)


@layer(DENSE, aliases="Linear LazyLinear FullyConnected fc Affine InnerProduct Gemm")
def dense(ctx: LayerContext, units: Count, *, bias: Flag = True) -> Node:
    """Every output is a weighted sum of every input: y = W·x + b.

    It works on the last axis of a vector or of a value of two axes, such as each step of a
    sequence. Flatten an image first.
    """
    *rows, inputs = ctx.x.shape
    if len(rows) > 1:
        raise ctx.error(
            f"{ctx.name} takes a vector, but its input is {times(ctx.x.shape)}",
            help=f"put `flatten` before it, which gives {ctx.x.type.size:,} values, "
            f"or `global_avgpool`, which gives {rows[0]:,}",
            fixes=[fixes.put_before(ctx.span, step) for step in ("flatten", "global_avgpool")],
        )
    scaling = VarianceScaling(fan_in=inputs, fan_out=units)
    weights = ctx.weight_and_bias((units, inputs), scaling, units if bias else 0)
    if bias:
        ctx.explain_params("inputs × width + width", f"{inputs} × {units} + {units}")
    else:
        ctx.explain_params("inputs × width", f"{inputs} × {units}")
    rule = "inputs × width"
    if rows:
        rule = f"{'steps' if ctx.x.type.is_sequence else 'rows'} × {rule}"
    ctx.explain_product("MACs", rule, (*rows, inputs, units))
    return ctx.emit(ops.Dense(), ctx.x, *weights)


@layer(DENSE, role=Role.STACK, defaults={"activation": "relu"})
def pyramid(
    ctx: LayerContext, first: Count, depth: Count, *, activation: OptionalStep = None
) -> Stack:
    """The geometric pyramid rule: `depth` dense layers, each half as wide as the last.

    Each is followed by the activation, and widths round down. `pyramid(32, 3)` is 32, 16 and 8,
    named `pyramid1.dense1` and so on.
    """
    if depth > first.bit_length():
        raise ctx.error(
            f"halving {first} leaves no units after {first.bit_length()} layers, "
            f"but depth is {depth}",
            "depth",
            help="start wider, or use fewer layers",
        )
    for level in range(depth):
        yield StackStep("dense", {"units": first // 2**level})
        yield activation or StackStep("relu", {})
