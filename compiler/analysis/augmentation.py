"""Whether the target has to move when augmentation moves the input.

A mirrored cat is still a cat, so a class stays as it is. But if the target has a class or a value
for each pixel, it is right only if it is mirrored too. Where that cannot be done, training would
quietly learn from wrong answers, so it is refused.
"""

from math import prod

from dlfc.compiler import ops
from dlfc.compiler.autodiff import Objective
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import times
from dlfc.compiler.ir import Node
from dlfc.compiler.ir.program import Layer, Program


def layers_that_move_the_target(program: Program, objective: Objective) -> list[Layer]:
    """The augmentation layers whose flips and shifts the given targets must follow."""
    used = set(program.graph.needed_for([objective.scores.result]))
    moving = [x for x in program.layers.values() if x.result in used and _moves(x.result)]
    if objective.reconstructs:
        _check_autoencoder(program, objective.reconstructs, moving)
        return []
    followed = [layer for layer in moving if _has_places(objective, layer)]
    for layer in followed:
        if reason := _why_it_cannot_follow(program, objective, layer, used):
            raise Error(
                f"{layer.name} moves its input, and the target cannot move with it: {reason}",
                layer.span,
                notes=[
                    "a target with a class or a value for each cell must move as the input does"
                ],
                help=f"put `{layer.kind}` before the network branches, and give the output the "
                "same height and width; or remove it",
            )
    return followed


def _moves(node: Node) -> bool:
    return isinstance(node.op, ops.Augmentation) and bool(node.op.axes)


def _check_autoencoder(program: Program, target: Layer, moving: list[Layer]) -> None:
    """Its target is a value of the network, so it has been through the layers before that value."""
    before = program.graph.needed_for([target.result])
    for layer in moving:
        if layer.result not in before:
            raise Error(
                f"{layer.name} moves what the autoencoder reads, but not what it must reconstruct",
                layer.span,
                help=f"put `{layer.kind}` directly after the input and its scaling",
            )


def _has_places(objective: Objective, layer: Layer) -> bool:
    """Whether the target is an image or a signal, as the layer's value is, or a flattened one."""
    target = objective.target_type
    if target.rank == len(layer.shape):
        return prod(target.shape[1:]) > 1
    cells = prod(layer.shape[1:])
    return cells > 1 and target.size % cells == 0


def _why_it_cannot_follow(
    program: Program, objective: Objective, layer: Layer, used: set[Node]
) -> str | None:
    if objective.target_type.shape[1:] != layer.shape[1:]:
        return f"it moves {times(layer.shape)}, but the output is {times(objective.shape)}"
    if any(isinstance(node.op, ops.Transpose) for node in used):
        return "`permute` changes which axis is which"
    unmoved = set(program.inputs.values())
    for each in program.layers.values():
        if each is not layer and not unmoved.isdisjoint(each.sources):
            unmoved.add(each)
    return "another branch reaches the output unmoved" if objective.scores in unmoved else None
