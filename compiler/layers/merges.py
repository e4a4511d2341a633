"""Layers that join branches. Each operand is a chain from the current value, or from a label."""

from functools import reduce

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import listed, times
from dlfc.compiler.ir import Node, Op
from dlfc.compiler.ir.program import Category, Effect, LayerFacts, Notation
from dlfc.compiler.layers.context import LayerContext, sizes_of
from dlfc.compiler.layers.definition import BY_NAME, Role, layer
from dlfc.compiler.layers.masking import common_tokens
from dlfc.compiler.ops import Add, Concat, Mul


def _merge(notation: Notation) -> LayerFacts:
    return LayerFacts(Category.MERGE, Effect.TRANSFORMS, notation, keeps_shape=False)


@layer(_merge(Notation("sum", "+")), role=Role.MERGE, aliases="Sum Plus Residual")
def add(ctx: LayerContext) -> Node:
    """The sum of operands of one shape: a residual connection."""
    shapes = [source.shape for source in ctx.sources]
    if len(set(shapes)) > 1:
        raise _mismatch(ctx, "equal shapes", _how_to_match(ctx))
    _check_sequences(ctx)
    return _combine(ctx, Add())


@layer(_merge(Notation("product", r"\odot")), role=Role.MERGE, aliases="Multiply Product Times")
def mul(ctx: LayerContext) -> Node:
    """The product, cell by cell: a gate.

    The operands have equally many axes. Axes of size 1 broadcast to the one operand that has the
    result's shape, so C×1×1 scales the channels of C×H×W.
    """
    shapes = [source.shape for source in ctx.sources]
    full = max(ctx.sources, key=lambda source: source.result.type.size).shape
    if any(len(shape) != len(full) for shape in shapes):
        ones = ", 1" * (max(map(len, shapes)) - 1)
        advice = f"to scale channels, give the vector a shape first: reshape(-1{ones})"
        if any(source.result.type.is_sequence for source in ctx.sources):
            advice = "to scale the features of every step, pool with keep=true"
        raise _mismatch(ctx, "equally many axes", advice)
    if any(n not in (1, m) for shape in shapes for n, m in zip(shape, full, strict=True)):
        raise _mismatch(ctx, "equal shapes, or axes of size 1", _how_to_match(ctx))
    _check_sequences(ctx)
    return _combine(ctx, Mul())


@layer(_merge(BY_NAME), role=Role.MERGE, aliases="Concatenate cat Join")
def concat(ctx: LayerContext) -> Node:
    """The operands one after another along the channels, a sequence's features, or a vector."""
    shapes = [source.shape for source in ctx.sources]
    axis = ctx.x.type.feature_axis
    _check_sequences(ctx)
    if len({shape[:axis] + shape[axis + 1 :] for shape in shapes}) > 1:
        raise _mismatch(
            ctx,
            f"shapes that differ only in the {'last' if axis else 'first'} axis",
            _how_to_match(ctx),
        )
    result = ctx.emit(Concat(axis), *(source.result for source in ctx.sources))
    subject = "channels" if len(result.shape) > 1 else "values"
    numbers = " + ".join(str(shape[axis]) for shape in shapes)
    ctx.explain(subject, "the sum over the operands", numbers, result.shape[axis])
    return result


def _check_sequences(ctx: LayerContext) -> None:
    kinds = {source.result.type.is_sequence for source in ctx.sources}
    if len(kinds) > 1:
        advice = "pool the sequence first, or make the other one with `as_sequence`"
        raise _mismatch(ctx, "only sequences or none", advice)
    ctx.tokens = common_tokens(ctx, ctx.sources, f"the operands of {ctx.kind}")


def _combine(ctx: LayerContext, op: Op) -> Node:
    return reduce(lambda a, b: ctx.emit(op, a, b), (source.result for source in ctx.sources))


def _mismatch(ctx: LayerContext, need: str, help: str) -> Error:
    return ctx.error(
        f"{ctx.kind} needs {need}, but its operands are "
        + listed(times(source.shape) for source in ctx.sources),
        notes=[
            f"{source.name}, on {source.span.line_seen_from(ctx.span)}, is {times(source.shape)}"
            for source in ctx.sources[:8]
        ],
        help=help,
    )


def _how_to_match(ctx: LayerContext) -> str:
    shapes = [source.shape for source in ctx.sources]
    if len(set(map(len, shapes))) > 1:
        return "use `flatten` or `reshape` on one of them"
    if len({sizes_of(source.result) for source in ctx.sources}) > 1:
        return "use padding=same and equal strides in every branch, or `crop` the larger"
    width, is_flat = ctx.x.type.features, ctx.x.type.feature_axis == ctx.x.type.rank - 1
    projection = f"dense({width})" if is_flat else f"conv({width}, 1)"
    return f"give the branches one width, or project the other with `-> {projection}`"
