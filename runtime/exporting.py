"""Writing the ONNX file: the compiler's mapping, with the runtime's numbers."""

from dlfc.compiler import limits
from dlfc.compiler.files import PathLike, write_whole
from dlfc.compiler.onnx import to_onnx
from dlfc.compiler.passes import PORTABLE, optimized
from dlfc.compiler.program import Program
from dlfc.runtime.constants import Constants


def export(program: Program, constants: Constants, path: PathLike, *, optimize: bool) -> None:
    limits.ONNX_BYTES.check(4 * sum(weight.size for weight in program.weights.values()))
    graph = optimized(program.graph, PORTABLE) if optimize else program.graph
    write_whole(path, to_onnx(program, graph, constants).SerializeToString(deterministic=True))
