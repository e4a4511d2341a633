"""`from_torch`: a PyTorch module as a network, by way of PyTorch's exporter and the ONNX importer.

The importer is told which tensors are the module's parameters and buffers, so it need not guess.
It also keeps their names, which are the keys of the module's state dict.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
from onnx import numpy_helper

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import listed, times
from dlfc.compiler.importer.decompiler import Decompiled, decompile
from dlfc.compiler.importer.onnx import Imported, translated
from dlfc.compiler.importer.onnx.classifiers import without_label_outputs
from dlfc.compiler.importer.onnx.reading import OnnxFile, read_onnx
from dlfc.compiler.importer.printer.labels import can_refer_to, dotted
from dlfc.compiler.importer.steps import Role
from dlfc.network import Network
from dlfc.runtime.data.feeds import real_numbers
from dlfc.runtime.data.notes import note
from dlfc.torch_export import TorchModule

if TYPE_CHECKING:
    from dlfc.model import Model
    from dlfc.runtime.weights import WeightSource

TOLERANCE = 1e-3  # of the largest output. It is there to find another computation, not rounding


def from_torch(module: Any, example: Any) -> Network:
    """The network of a `torch.nn.Module`, with its names and its weights. The module is unchanged.

    `example` is a batch that it takes, or a tuple with one for each argument of `forward`.
    """
    copy = TorchModule(module, example)
    network = ModuleNetwork(_best_import(copy))
    for text in network.file.notes:
        note(text)
    if network.program.gaps:
        reasons = listed([gap.message for gap in network.program.gaps], "and", 3)
        note(f"{copy.name} can be counted and drawn, but not run: {reasons}")
        if "batch axis" in reasons:
            note("the first axis of the example is taken for the batch")
    else:
        _check_results(network, copy)
    _explain_count(network, copy)
    return network


class ModuleNetwork(Network):
    """It also takes the state dicts of its module where their keys are not its weights' names."""

    def __init__(self, imported: Imported) -> None:
        super().__init__(imported.program, imported=imported)
        self.file, self._own = imported.file, imported

    def compile(self, weights: "WeightSource | None" = None, **options: Any) -> "Model":
        if isinstance(weights, Mapping) and self._is_state_dict(weights):
            weights = self._weights_from(weights)
        return super().compile(weights, **options)

    def _is_state_dict(self, weights: Mapping[str, Any]) -> bool:
        """Whether it has the module's keys, and those differ from the names of our weights."""
        foreign = weights.keys() - self.program.weights.keys()
        keys = {key for key in foreign if not key.endswith("num_batches_tracked")}
        roles = self.file.roles or {}
        reshaped = any(
            key in self.program.weights and np.shape(value) != self.program.weights[key].shape
            for key, value in weights.items()
        )
        return weights.keys() <= roles.keys() and bool(keys or reshaped) and not self.program.gaps

    def _weights_from(self, state: Mapping[str, Any]) -> Mapping[str, np.ndarray]:
        """Import the file again with these tensors in it, so that each goes the way it went."""
        model, roles = onnx.ModelProto(), self.file.roles or {}
        model.CopyFrom(self.file.model)
        for tensor in model.graph.initializer:
            if tensor.name in state:
                array = real_numbers(state[tensor.name], f"the weight `{tensor.name}`")
                if array.shape != tuple(tensor.dims):
                    sizes = f"{times(array.shape)}, but {self.name} has {times(tuple(tensor.dims))}"
                    raise Error(f"`{tensor.name}` in the state dict is {sizes}")
                kind = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
                tensor.CopyFrom(numpy_helper.from_array(array.astype(kind), tensor.name))
            elif roles.get(tensor.name) is Role.PARAMETER:
                raise Error(f"the state dict lacks `{tensor.name}`")
        again = _imported(replace(self.file, model=model), self.name)
        if again.source != self._own.source:
            raise Error(
                f"with this state dict, {self.name} is another network",
                help="load it into the module, and call from_torch again",
            )
        return again.weights


def _best_import(copy: TorchModule) -> Imported:
    """The first export that can be imported whole, or else the first that can be imported."""
    outputs = list(copy.outputs(copy.example))
    if any(x.ndim == 0 for x in copy.example) or len({len(x) for x in copy.example}) != 1:
        raise Error(f"the first axis of each example for {copy.name} must be the same batch")
    roles = dict.fromkeys(copy.buffers, Role.BUFFER)
    roles |= dict.fromkeys(copy.parameters, Role.PARAMETER)
    name = dotted(copy.name).replace(".", "_").lstrip("_")
    name = name[:1].upper() + name[1:]
    results: list[Imported] = []
    errors: list[Error] = []
    with TemporaryDirectory() as folder:
        path = Path(folder) / "module.onnx"
        for failure in copy.exports(path, outputs):
            try:
                if failure:
                    raise failure
                file = replace(read_onnx(path), path=Path(copy.name), data_files=(), roles=roles)
                file = without_label_outputs(file)
                results.append(_imported(file, name if can_refer_to(name) else "Model"))
            except Error as error:
                errors.append(error)
            if results and not results[-1].program.gaps:
                return results[-1]
    if not results:
        raise errors[0]
    return results[0]


def _imported(file: OnnxFile, name: str) -> Imported:
    """In `x @ self.fc.weight`, our weight is the transpose. If it kept the name, a state dict would
    load without an error and give wrong results. So such a layer is called `fc_derived`."""

    def attempt(derived: Collection[str]) -> Decompiled:
        graph = translated(file, {})
        for step in graph.steps():
            step.name += "_derived" * (step.name in derived)
        return decompile(graph, name, f"the PyTorch module {dotted(str(file.path))}", name)

    result, derived = attempt(()), set()
    for tensor in file.model.graph.initializer:
        ours = result.weights.get(tensor.name)
        if ours is None or ours.shape != tuple(tensor.dims):
            continue
        if not np.array_equal(ours, numpy_helper.to_array(tensor), equal_nan=True):
            derived.add(tensor.name.rpartition(".")[0])
    return Imported(**vars(attempt(derived) if derived else result), file=file)


def _check_results(network: ModuleNetwork, copy: TorchModule) -> None:
    """An export records only the way that the example took through `forward`. So the network must
    give the module's results on another input too."""
    expected = copy.outputs(copy.example)
    with copy.torch.random.fork_rng(devices=[]):
        copy.torch.rand(1)
        again = copy.outputs(copy.example)
    if any(not _agree(y, again[name]) for name, y in expected.items()):
        note(f"{copy.name} is random even in evaluation mode, so its import was not checked")
        return
    other = tuple(-x - 0.5 if x.is_floating_point() else x for x in copy.example)
    if not _gives(network, copy, copy.example, expected):
        raise Error(
            f"the imported network does not agree with {copy.name} on the example",
            help="this is a fault in dlfc or in PyTorch's exporter",
        )
    if not _gives(network, copy, other, copy.outputs(other)):
        raise Error(
            f"the imported network agrees with {copy.name} only on the example",
            notes=["a network is a fixed graph, so `forward` may not branch on a tensor's values"],
        )


def _gives(
    network: ModuleNetwork, copy: TorchModule, example: Any, expected: Mapping[str, np.ndarray]
) -> bool:
    assert network.imported
    model = network.compile(optimize=False)
    inputs, outputs = copy.value_names(list(expected))
    by_name = dict(zip(inputs, example, strict=True))
    wanted = dict(zip(outputs, expected.values(), strict=True))
    with np.errstate(all="ignore"):
        found = model.outputs({ours: by_name[n] for ours, n in network.imported.inputs.items()})
    pairs = network.imported.outputs.items()
    return all(_agree(found[ours], wanted[name]) for ours, name in pairs if name in wanted)


def _agree(found: np.ndarray, expected: np.ndarray) -> bool:
    largest = np.abs(expected[np.isfinite(expected)], dtype=np.float64).max(initial=0)
    return found.size == expected.size and bool(
        np.allclose(found.ravel(), expected.ravel(), 0, TOLERANCE * largest + 1e-6, equal_nan=True)
    )


def _explain_count(network: ModuleNetwork, copy: TorchModule) -> None:
    """Say why, if the count is not `sum(p.numel() for p in module.parameters())`."""
    sizes = {name: tensor.numel() for name, tensor in copy.module.named_parameters()}
    ours, theirs = network.program.params, sum(sizes.values())
    if ours == theirs:
        return
    names = {name for node in network.file.model.graph.node for name in node.input}
    read = {id(tensor) for name, tensor in copy.parameters.items() if name in names}
    unused = [name for name in sizes if id(copy.parameters[name]) not in read]
    reasons = []
    if unused:
        quoted = listed([f"`{name}`" for name in unused], "and", 4)
        reasons.append(f"`forward` does not use {quoted} in evaluation mode")
    used = theirs - sum(sizes[name] for name in unused)
    if ours > used:
        reasons.append("a weight that is used in two ways, such as transposed, is stored twice")
    if ours < used:
        reasons.append("a weight that is computed from several is stored as their result")
    note(f"{copy.name} has {theirs:,} parameters and the network {ours:,}: {'; '.join(reasons)}")
