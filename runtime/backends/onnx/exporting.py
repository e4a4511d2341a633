"""Writing the ONNX file: the compiler's mapping, with the runtime's numbers."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import gettempdir
from typing import BinaryIO

import numpy as np
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, load_model, numpy_helper

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import (
    PathLike,
    check_writable,
    file_errors,
    temporary_folder,
    write_whole,
)
from dlfc.compiler.export.onnx import to_onnx
from dlfc.compiler.ir import Graph
from dlfc.compiler.ir.program import Program
from dlfc.compiler.passes import PORTABLE, optimized
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.comparison import can_compare, disagreement
from dlfc.runtime.backends.constants import Constants
from dlfc.runtime.backends.onnx.engine import Engine, Session

LARGEST_WHOLE = 2 * 10**9  # bytes of weights. A protobuf message ends at 2³¹ − 1
SMALLEST_EXTERNAL = 1024  # shapes and other small operands must stay in the model itself
PAGE = 4096  # ONNX asks for this alignment, so that the data can be mapped into memory


def export(
    program: Program,
    weights: Mapping[str, Array],
    path: PathLike,
    metadata: Mapping[str, str],
    *,
    optimize: bool,
) -> bool:
    """Nothing is written unless ONNX Runtime agrees with us. False if it was too large to try."""
    target = Path(os.path.realpath(path))
    graph = optimized(program.graph, PORTABLE) if optimize else program.graph
    with _serialized(program, graph, Constants(weights), metadata, target) as model:
        if checked := can_compare(program):
            session = Engine(optimize=False).session(model)
            if fault := disagreement(program, weights, session):
                raise Error(
                    f"the export does not agree with NumPy, so {path} was not written",
                    notes=[f"in ONNX Runtime, {fault}"],
                    help="this is a fault in dlfc or in ONNX Runtime; try --no-optimize",
                )
            del session  # it may hold the data file open
        if isinstance(model, bytes):
            write_whole(path, model)
        else:
            for draft in (data_path(model), model):
                draft.replace(target.with_name(draft.name))
    return checked


def is_untrained_export(path: Path) -> bool:
    """False also for a file of which we cannot tell, such as another tool's."""
    try:
        model = load_model(path, format="protobuf", load_external_data=False)
    except (OSError, DecodeError):
        return False
    return any(
        (entry.key, entry.value) == ("dlfc.untrained", "true") for entry in model.metadata_props
    )


def session_for(program: Program, graph: Graph, constants: Constants, engine: Engine) -> Session:
    graph = optimized(graph, PORTABLE) if engine.optimize else graph
    with _serialized(program, graph, constants, {}, None) as model:
        return engine.session(model)


def data_path(model: Path) -> Path:
    return model.with_name(f"{model.name}.data")


@contextmanager
def _serialized(
    program: Program,
    graph: Graph,
    constants: Constants,
    metadata: Mapping[str, str],
    target: Path | None,
) -> Iterator[bytes | Path]:
    """The model as bytes or, if it is too large for that, as two files in a temporary folder."""
    stored = {x for node in graph.nodes if node.batched for x in node.inputs if not x.batched}
    if sum(node.type.bytes for node in stored) <= LARGEST_WHOLE:
        yield to_onnx(program, graph, constants, metadata).SerializeToString(deterministic=True)
        return
    with file_errors("write", target or "a temporary file"):
        if target:
            check_writable(data_path(target))
        target = target or Path(gettempdir(), f"dlfc-{os.getpid()}.onnx")
        with temporary_folder(target) as folder:
            draft = folder / target.name
            with data_path(draft).open("wb") as data:
                model = to_onnx(program, graph, constants, metadata, partial(_external, data))
            draft.write_bytes(model.SerializeToString(deterministic=True))
            yield draft


def _external(data: BinaryIO, array: np.ndarray, name: str) -> TensorProto:
    if array.nbytes < SMALLEST_EXTERNAL:
        return numpy_helper.from_array(array, name)
    data.write(bytes(-data.tell() % PAGE))
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor = TensorProto(name=name, data_type=kind, dims=array.shape)
    tensor.data_location = TensorProto.EXTERNAL
    place = {"location": Path(data.name).name, "offset": data.tell(), "length": array.nbytes}
    for key, value in place.items():
        tensor.external_data.add(key=key, value=str(value))
    data.write(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return tensor
