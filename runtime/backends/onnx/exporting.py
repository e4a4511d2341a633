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
from onnx import TensorProto, numpy_helper

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import (
    PathLike,
    check_writable,
    file_errors,
    put_in_place,
    temporary_folder,
)
from dlfc.compiler.export.onnx import to_onnx
from dlfc.compiler.ir import Graph
from dlfc.compiler.ir.program import Program
from dlfc.compiler.passes import PORTABLE, optimized
from dlfc.runtime.backends.arrays import Array
from dlfc.runtime.backends.comparison import can_compare, disagreement
from dlfc.runtime.backends.constants import Constants
from dlfc.runtime.backends.onnx.engine import Engine, Session
from dlfc.runtime.backends.onnx.serializing import (
    Parts,
    metadata_of,
    raw_data,
    serialized,
    without_data,
)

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
    with _draft(program, graph, Constants(weights), metadata, target) as draft:
        if checked := can_compare(program):
            session = Engine(optimize=False).session(draft)
            if fault := disagreement(program, weights, session):
                raise Error(
                    f"the export does not agree with NumPy, so {path} was not written",
                    notes=[f"in ONNX Runtime, {fault}"],
                    help="this is a fault in dlfc or in ONNX Runtime; try --no-optimize",
                )
            del session  # it may hold the files open
        for each in filter(Path.exists, (data_path(draft), draft)):
            put_in_place(each, target.with_name(each.name))
    return checked


def is_untrained_export(path: Path) -> bool:
    """False also for a file of which we cannot tell, such as another tool's."""
    try:
        with path.open("rb") as file:
            return metadata_of(file).get("dlfc.untrained") == "true"
    except (OSError, DecodeError):
        return False


def session_for(program: Program, graph: Graph, constants: Constants, engine: Engine) -> Session:
    graph = optimized(graph, PORTABLE) if engine.optimize else graph
    if _fits_one_file(graph):
        return engine.session(b"".join(_one_file(program, graph, constants, {})))
    target = Path(gettempdir(), f"dlfc-{os.getpid()}.onnx")
    with _draft(program, graph, constants, {}, target) as draft:
        return engine.session(draft)


def data_path(model: Path) -> Path:
    return model.with_name(f"{model.name}.data")


def _fits_one_file(graph: Graph) -> bool:
    stored = {x for node in graph.nodes if node.batched for x in node.inputs if not x.batched}
    return sum(node.type.bytes for node in stored) <= LARGEST_WHOLE


def _one_file(
    program: Program, graph: Graph, constants: Constants, metadata: Mapping[str, str]
) -> Parts:
    arrays: dict[str, np.ndarray] = {}

    def put_aside(array: np.ndarray, name: str) -> TensorProto:
        arrays[name] = array
        return without_data(array, name)

    return serialized(to_onnx(program, graph, constants, metadata, put_aside), arrays)


@contextmanager
def _draft(
    program: Program, graph: Graph, constants: Constants, metadata: Mapping[str, str], target: Path
) -> Iterator[Path]:
    """The model in a temporary folder, with a second file if it is too large for one."""
    with file_errors("write", target), temporary_folder(target) as folder:
        draft = folder / target.name
        if _fits_one_file(graph):
            parts = _one_file(program, graph, constants, metadata)
        else:
            check_writable(data_path(target))
            with data_path(draft).open("wb") as data:
                model = to_onnx(program, graph, constants, metadata, partial(_external, data))
            parts = [model.SerializeToString(deterministic=True)]
        with draft.open("wb") as file:
            file.writelines(parts)
        yield draft


def _external(data: BinaryIO, array: np.ndarray, name: str) -> TensorProto:
    if array.nbytes < SMALLEST_EXTERNAL:
        return numpy_helper.from_array(array, name)
    data.write(bytes(-data.tell() % PAGE))
    tensor = without_data(array, name)
    tensor.data_location = TensorProto.EXTERNAL
    place = {"location": Path(data.name).name, "offset": data.tell(), "length": array.nbytes}
    for key, value in place.items():
        tensor.external_data.add(key=key, value=str(value))
    data.write(raw_data(array))
    return tensor
