"""Ops in words, for `dlfc ir` and for pictures of the graph."""

from dataclasses import fields

from dlfc.compiler.base.notation import times
from dlfc.compiler.ir import Layout, Op
from dlfc.compiler.ops.fused import Fused
from dlfc.compiler.ops.sources import Constant, Input
from dlfc.compiler.ops.window import Window


def op_title(op: Op) -> str:
    """`conv`, or `conv+add+relu`."""
    return "+".join(part.name for part in op.ops) if isinstance(op, Fused) else op.name


def attributes_text(op: Op) -> str:
    """`kernel=3×3, stride=2×2`. Attributes at their usual values are left out."""
    if isinstance(op, Fused):
        return "; ".join(filter(None, map(attributes_text, op.ops)))
    if isinstance(op, Input):
        return ""
    return ", ".join(
        _attribute_text(field.name, value)
        for field in fields(op)
        if (value := getattr(op, field.name)) != field.default
    )


def _attribute_text(name: str, value: object) -> str:
    if isinstance(value, Op):
        return attributes_text(value)
    return _window_text(value) if isinstance(value, Window) else f"{name}={_text(value)}"


def constant_text(constant: Constant) -> str:
    if len(constant.values) > 4:
        return f"[{times(constant.shape)} numbers]"
    return _text(constant.values if constant.shape else constant.values[0])


def _window_text(window: Window) -> str:
    parts = [f"kernel={times(window.kernel)}"]
    if max(window.stride) > 1:
        parts.append(f"stride={times(window.stride)}")
    if max(window.dilation) > 1:
        parts.append(f"dilation={times(window.dilation)}")
    if window.padded:
        parts.append(f"padding={_text(window.padding)}")
    return ", ".join(parts)


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, Layout):
        return value.value
    return f"{value:.6g}" if isinstance(value, float) else str(value)
