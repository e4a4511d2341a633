"""Recognizing a shift or a scale by a constant, for the passes that merge and fold them."""

from dlfc.compiler.ir import Node, along_channels
from dlfc.compiler.ops import Constant


def constant_of(node: Node) -> Constant | None:
    """The second operand, if it is one number or one for each channel of the first."""
    if len(node.inputs) != 2 or not isinstance(constant := node.inputs[1].op, Constant):
        return None
    shape = node.inputs[0].shape
    return constant if constant.shape in ((), along_channels(shape[0], len(shape))) else None


def foldable_constant_of(node: Node) -> Constant | None:
    """The same, if weights can take it in."""
    constant = constant_of(node)
    return constant if constant and all(not v or is_moderate(v) for v in constant.values) else None


def is_moderate(value: float) -> bool:
    """Far enough from float32's ends that a product with a weight neither overflows nor fades."""
    return 1e-15 < abs(value) < 1e15
