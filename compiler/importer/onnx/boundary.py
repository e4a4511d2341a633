"""The file's inputs. The first axis of each is taken for the batch."""

import json
import re
from collections.abc import Mapping

from onnx import TensorProto, ValueInfoProto

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import listed
from dlfc.compiler.export.onnx.model import INPUT_KINDS
from dlfc.compiler.importer.onnx.reading import OnnxFile
from dlfc.compiler.importer.onnx.steps import Step, UnsupportedError, layer_step

# Two sizes that stand for an open batch size. A model is unlikely to write out such primes.
SYMBOLIC_BATCHES = (7919, 7927)


def real_inputs(file: OnnxFile) -> list[ValueInfoProto]:
    """Older files list their weights among the inputs."""
    graph = file.model.graph
    stored = {tensor.name for tensor in graph.initializer}
    used = {name for node in graph.node for name in node.input} | {
        each.name for each in graph.output
    }
    found = [each for each in graph.input if each.name in used - stored]
    for each in found:
        if len(each.type.tensor_type.shape.dim) < 2:
            raise Error(
                f"the input `{each.name}` of {file.path} is not a batch of vectors or tensors",
                notes=["dlfc takes the first axis for the batch, and needs at least one more"],
            )
    if not found:
        raise Error(f"{file.path} has no input")
    return found


def fixed_batch(file: OnnxFile) -> int | None:
    """The batch size that the file was traced with, if it insists on one."""
    firsts = {each.name: each.type.tensor_type.shape.dim[0].dim_value for each in real_inputs(file)}
    sizes = {size for size in firsts.values() if size > 0}
    if len(sizes) > 1:
        raise Error(
            f"the inputs of {file.path} have no batch axis in common",
            notes=[listed(f"`{name}` starts with {size}" for name, size in firsts.items())],
        )
    return next(iter(sizes), None)


def input_steps(file: OnnxFile, defines: Mapping[str, object]) -> dict[str, Step]:
    written = {each.name: _written_shape(each) for each in real_inputs(file)}
    open_names = [size for shape in written.values() for size in shape if isinstance(size, str)]
    defined = _defined_sizes(file, list(dict.fromkeys(open_names)), defines)
    shapes = {
        name: [defined[size] if isinstance(size, str) else size for size in shape]
        for name, shape in written.items()
    }
    try:
        return {name: _input_step(shape, _is_image(file, name)) for name, shape in shapes.items()}
    except UnsupportedError as error:
        raise Error(f"an input of {file.path} cannot be declared: {error}") from None


def _written_shape(described: ValueInfoProto) -> list[int | str]:
    """Each size after the batch's, or where it is open, a name that `-D` can give."""
    shape: list[int | str] = []
    for axis, size in enumerate(described.type.tensor_type.shape.dim[1:], start=1):
        if size.dim_value > 0:
            shape.append(int(size.dim_value))
        elif re.fullmatch(r"\w+", size.dim_param):
            shape.append(size.dim_param)
        else:
            shape.append(re.sub(r"\W", "_", f"{described.name}_{axis}"))
    return shape


def _defined_sizes(
    file: OnnxFile, open_names: list[str], defines: Mapping[str, object]
) -> dict[str, int]:
    if unknown := [name for name in defines if name not in open_names]:
        raise Error(
            f"{file.path} has no open size `{unknown[0]}`",
            notes=[f"it leaves {listed(open_names) or 'only the batch size'} open"],
        )
    if missing := [name for name in open_names if name not in defines]:
        raise Error(
            f"{file.path} leaves {listed(missing)} open, and dlfc needs every size but the batch's",
            help=f"give each its size, such as {' '.join(f'-D {name}=224' for name in missing)}",
        )
    for name, value in defines.items():
        if not re.fullmatch(r"[1-9][0-9]{0,12}", str(value).strip()):
            raise Error(f"{name} must be a positive whole number, but it is {value}")
    return {name: int(str(value)) for name, value in defines.items()}


def _is_image(file: OnnxFile, name: str) -> bool:
    """Only our own exports say so. How another model wants its pixels scaled is unknown."""
    try:
        return bool(json.loads(file.metadata[INPUT_KINDS])[name] == "image")
    except (KeyError, TypeError, ValueError, RecursionError):
        return False


def _input_step(shape: list[int], is_image: bool) -> Step:
    if is_image and len(shape) == 3:
        return layer_step("image", [], channels=shape[0], height=shape[1], width=shape[2])
    if len(shape) == 1:
        return layer_step("vector", [], size=shape[0])
    return layer_step("tensor", [], sizes=tuple(shape))


def type_name(described: ValueInfoProto) -> str:
    kind = described.type.tensor_type.elem_type
    return (
        TensorProto.DataType.Name(kind).lower()
        if kind in TensorProto.DataType.values()
        else "unknown"
    )
