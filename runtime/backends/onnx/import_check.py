"""Checking an imported network against the file that it came from."""

from collections.abc import Mapping

import numpy as np
from onnx import helper

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.importer.onnx import Imported
from dlfc.compiler.importer.onnx.reading import fixed_batch
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.comparison import can_compare, disagreement
from dlfc.runtime.backends.onnx.engine import Engine


def check_import(imported: Imported, weights: Mapping[str, Array]) -> str | None:
    """Raises if ONNX Runtime gives other results for the file. Returns why, if it cannot tell."""
    program, file = imported.program, imported.file
    kinds = {each.name: each.type.tensor_type.elem_type for each in file.model.graph.input}
    types = {
        ours: helper.tensor_dtype_to_np_dtype(kinds[name]) for ours, name in imported.inputs.items()
    }
    ranks = {each.name: len(each.type.tensor_type.shape.dim) for each in file.model.graph.input}
    if file.roles is not None:
        return None  # it came from a module, and has been checked against that
    if not can_compare(program):
        return "it is too large"

    def original(inputs: Mapping[str, np.ndarray]) -> dict[str, Array]:
        model = file.model.SerializeToString() if file.notes else file.path
        feeds = {imported.inputs[n]: x.astype(types[n]) for n, x in inputs.items()}
        # An array with nothing but the batch axis is a column here.
        feeds = {name: x[:, 0] if ranks[name] == 1 else x for name, x in feeds.items()}
        results = Engine(optimize=False).session(model).run(feeds)
        samples = len(next(iter(feeds.values())))
        columns = (each.reshape(samples, -1) if each.ndim <= 1 else each for each in results)
        by_name = dict(zip((each.name for each in file.model.graph.output), columns, strict=True))
        return {ours: by_name[name] for ours, name in imported.outputs.items()}

    whole = {name for name, kind in types.items() if kind.kind != "f"}
    try:
        fault = disagreement(program, weights, original, fixed_batch(file) or 2, whole)
    except Error as error:
        return f"ONNX Runtime cannot run it: {error.diagnostics[0].notes[0]}"
    if fault:
        raise Error(
            f"the imported network does not agree with {file.path}, so nothing was written",
            notes=[f"in ONNX Runtime, {fault}"],
            help="this is a fault in dlfc or in ONNX Runtime",
        )
    return None
