"""From an ONNX file to the source that a person would have written: a decompiler.

Begin with `steps.py` and `values.py`, which define what the stages pass on. The stages are:

1. `reading.py` opens the file, and `boundary.py` declares its inputs.
2. `translation.py` turns each node into steps, by a rule in `operators/` (see `call.py`).
   `evaluation.py` works out constants, and `idioms.py` recognizes layers that are spelled out.
3. `tidying.py` and `scalings.py` rewrite the steps. If some node had no translation, the way ends
   here, with `incomplete.py`.
4. `phrases.py` orders the steps into lines.
5. `rolling.py` finds the lines that repeat, and `templates.py` the variables that they need.
6. `printing.py` writes the text, with `names.py` and `labels.py` for the labels.

The source then goes through the ordinary front end, so what runs is exactly what it says.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dlfc.compiler.base.files import PathLike
from dlfc.compiler.base.limits import deep_recursion
from dlfc.compiler.frontend import compile_text
from dlfc.compiler.importer.onnx.incomplete import incomplete_program
from dlfc.compiler.importer.onnx.names import network_name
from dlfc.compiler.importer.onnx.phrases import lines_of
from dlfc.compiler.importer.onnx.printing import source_text
from dlfc.compiler.importer.onnx.reading import OnnxFile, read_onnx
from dlfc.compiler.importer.onnx.rolling import rolled
from dlfc.compiler.importer.onnx.steps import UNSUPPORTED
from dlfc.compiler.importer.onnx.tidying import tidied
from dlfc.compiler.importer.onnx.translation import translated
from dlfc.compiler.ir.program import Program


@dataclass(frozen=True)
class Imported:
    file: OnnxFile
    program: Program
    source: str  # empty, like the rest, if the program has gaps
    weights: Mapping[str, np.ndarray]
    inputs: Mapping[str, str]  # the file's name for each of the program's
    outputs: Mapping[str, str]


def import_onnx(path: PathLike, defines: Mapping[str, object] | None = None) -> Imported:
    """`defines` gives a size to each axis of an input that the file leaves open."""
    file = read_onnx(Path(path))
    with deep_recursion():
        flow = tidied(translated(file, defines or {}))
        if any(step.kind == UNSUPPORTED for step in flow.steps()):
            return Imported(file, incomplete_program(network_name(file), flow), "", {}, {}, {})
        lines, owners = lines_of(flow)
        source = source_text(network_name(file), file.origin, *rolled(lines, flow), flow)
    # Warnings are for an author, and this source has none.
    program = replace(compile_text(source, f"{path} (imported)"), warnings=())
    # Rolling keeps the order of the layers, so the n-th with weights is the n-th that was written.
    layers = [layer for layer in program.layers.values() if layer.weights and not layer.shares]
    weights = {
        f"{layer.name}.{role}": array
        for layer, step in zip(layers, owners, strict=True)
        for role, array in step.weights.items()
    }
    inputs = dict(zip(program.inputs, flow.inputs, strict=True))
    outputs = dict(zip(program.outputs, flow.outputs, strict=True))
    return Imported(file, replace(program, aliases=inputs), source, weights, inputs, outputs)
