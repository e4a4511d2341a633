"""Having PyTorch write a module as ONNX, without a change to the module or a word on the terminal.

PyTorch is imported by name and only here, since dlfc needs it for nothing else.
"""

import copy
import inspect
import io
import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import listed, shorten, times

OPSET = 17  # the first with LayerNormalization


class TorchModule:
    """A copy of a module in evaluation mode, in float32 on the CPU, and an example for it."""

    def __init__(self, module: Any, example: Any) -> None:
        # Whoever has a module has imported PyTorch.
        if "torch" not in sys.modules or not isinstance(module, sys.modules["torch"].nn.Module):
            raise Error(
                f"from_torch takes a torch.nn.Module, and not a {type(module).__name__}",
                help="build the module, and load its state dict into it, first",
            )
        self.torch: Any = import_module("torch")
        module = self._unwrapped(module)
        self.name = type(module).__name__
        self.module = self._copy_of(module).eval()
        given = example if isinstance(example, tuple | list) else (example,)
        self.example = tuple(map(self._tensor, given))
        self.parameters = dict(self.module.named_parameters(remove_duplicate=False))
        self.buffers = dict(self.module.named_buffers(remove_duplicate=False))

    def _unwrapped(self, module: Any) -> Any:
        parallel = self.torch.nn.parallel
        if isinstance(module, parallel.DataParallel | parallel.DistributedDataParallel):
            return self._unwrapped(module.module)
        compiled = getattr(module, "_orig_mod", None)  # from torch.compile
        return module if compiled is None else self._unwrapped(compiled)

    def _copy_of(self, module: Any) -> Any:
        """Each tensor is copied straight to the CPU, so a full GPU is no obstacle."""
        torch, copies = self.torch, {}
        held = (x for part in module.modules() for x in vars(part).values() if torch.is_tensor(x))
        for tensor in (*module.parameters(), *module.buffers(), *held):
            if torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
                raise Error(
                    f"{self.name} has weights without values",
                    help="call a lazy module once, or load the weights of one on the meta device",
                )
            plain, is_parameter = self._tensor(tensor), isinstance(tensor, torch.nn.Parameter)
            copies[id(tensor)] = torch.nn.Parameter(plain, False) if is_parameter else plain
        try:
            return copy.deepcopy(module, copies)
        except Exception as error:
            raise Error(f"{self.name} cannot be copied", notes=[_cause(error)]) from error

    def _tensor(self, value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
            value = self.torch.from_numpy(value.copy())
        if not self.torch.is_tensor(value):
            raise Error(
                f"an example is a tensor or a tuple of them, not `{type(value).__name__}` values",
                help="give a batch that the module takes, such as torch.rand(1, 3, 32, 32)",
            )
        kind = self.torch.float32 if value.is_floating_point() else value.dtype
        return value.detach().to("cpu", kind, copy=True)

    def outputs(self, example: Sequence[Any]) -> dict[str, np.ndarray]:
        """The tensors that `forward` gives, in the exporters' order."""
        try:
            with _quietly(), self.torch.no_grad(), self.torch.random.fork_rng(devices=[]):
                result = self.module(*(x.clone() for x in example))
        except Exception as error:
            shapes = listed([times(tuple(x.shape)) or "one number" for x in example]) or "nothing"
            message = f"{self.name} fails on an example of {shapes}"
            raise Error(message, notes=[_cause(error)]) from error
        found = {name: y.detach().numpy() for name, y in self._tensors_in(result, "")}
        if not found:
            raise Error(f"{self.name} returns no tensor")
        return found

    def _tensors_in(self, result: Any, name: str) -> Iterator[tuple[str, Any]]:
        if self.torch.is_tensor(result):
            yield name or "output", result
        elif isinstance(result, Mapping):
            for key, value in result.items():
                yield from self._tensors_in(value, f"{name}_{key}" if name else str(key))
        elif isinstance(result, tuple | list):
            for number, value in enumerate(result):
                yield from self._tensors_in(value, f"{name or 'output'}_{number}")

    def _argument_names(self) -> list[str]:
        """Those of the arguments of `forward`, if it has enough."""
        try:
            arguments = list(inspect.signature(self.module.forward).parameters.values())
        except (TypeError, ValueError):
            arguments = []
        names = [x.name for x in arguments if x.kind <= x.POSITIONAL_OR_KEYWORD]
        count = len(self.example)
        return names[:count] if len(names) >= count else [f"input_{i}" for i in range(count)]

    def value_names(self, outputs: Sequence[str]) -> tuple[list[str], list[str]]:
        """The file's names for the inputs and these outputs. No two values may have one name."""
        taken = {*self.parameters, *self.buffers}
        inputs = [f"{name}_in" if name in taken else name for name in self._argument_names()]
        return inputs, [f"{name}_out" if name in {*taken, *inputs} else name for name in outputs]

    def exports(self, path: Path, outputs: Sequence[str]) -> Iterator[Error | None]:
        """Write the file in one way after another, and say each time if that failed.

        Tracing is quick, needs no other package, and can keep dropout. The newer exporter knows
        more operators. Neither may fold a batch norm, or rename or merge weights.
        """
        inputs, outputs = self.value_names(outputs)

        def export(**options: Any) -> None:
            names = {"input_names": inputs, "output_names": outputs}
            self.torch.onnx.export(self.module, self.example, str(path), **names, **options)

        def traced() -> None:
            export(
                dynamo=False,
                opset_version=OPSET,
                do_constant_folding=False,
                keep_initializers_as_inputs=True,
                training=self.torch.onnx.TrainingMode.PRESERVE,
            )

        def with_dropout() -> None:
            self.torch.onnx.register_custom_op_symbolic("aten::dropout", _dropout, OPSET)
            try:
                traced()
            finally:
                self.torch.onnx.unregister_custom_op_symbolic("aten::dropout", OPSET)

        for way in (with_dropout, traced, lambda: export(dynamo=True, optimize=False)):
            yield self._attempt(way)

    def _attempt(self, export: Callable[[], None]) -> Error | None:
        # The fused path of a transformer in evaluation mode is one operator that ONNX lacks.
        attention = self.torch.backends.mha
        was_fused = attention.get_fastpath_enabled()
        attention.set_fastpath_enabled(False)
        try:
            with _quietly(), self.torch.random.fork_rng(devices=[]):
                export()
        except Exception as error:
            return Error(f"PyTorch cannot export {self.name}", notes=[_cause(error)])
        finally:
            attention.set_fastpath_enabled(was_fused)
        return None


def _dropout(graph: Any, x: Any, rate: Any, is_training: Any) -> Any:
    """The exporter would leave dropout out, since the module is in evaluation mode."""
    return graph.op("Dropout", x, rate, outputs=2)[0]


def _cause(error: BaseException) -> str:
    first_line = next(iter(str(error).strip().splitlines()), "")
    return shorten(f"{type(error).__name__}: {first_line}", 300)


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporters warn, log and print, and on an error the older one prints from C++."""
    disabled = logging.root.manager.disable
    sys.stdout.flush()
    with warnings.catch_warnings(), Path(os.devnull).open("wb") as nowhere:
        warnings.simplefilter("ignore")
        logging.disable(logging.CRITICAL)
        terminal = os.dup(1)
        os.dup2(nowhere.fileno(), 1)
        try:
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                yield
        finally:
            os.dup2(terminal, 1)
            os.close(terminal)
            logging.disable(disabled)
