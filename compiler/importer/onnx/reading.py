"""Opening an ONNX file, and saying what is wrong with one that cannot be opened."""

from dataclasses import dataclass
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper, inliner

from dlfc.compiler.base import limits
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import file_errors
from dlfc.compiler.base.notation import printable, shorten

# An opset is a version of ONNX's operators. Before this one, broadcasting followed other rules.
OLDEST_OPSET = 7
STANDARD = ("", "ai.onnx")  # the two names of the domain of ONNX's own operators
LFS_POINTER = b"version https://git-lfs"


@dataclass(frozen=True)
class OnnxFile:
    path: Path
    model: onnx.ModelProto
    opset: int
    data_files: tuple[Path, ...]  # those beside it that hold its weights

    @property
    def metadata(self) -> dict[str, str]:
        return {entry.key: entry.value for entry in self.model.metadata_props}

    @property
    def is_ours(self) -> bool:
        return bool(self.model.producer_name == "dlfc")

    @property
    def origin(self) -> str:
        producer = f"{self.model.producer_name} {self.model.producer_version}".strip()
        writer = f", which {shorten(producer, 40)} wrote" if producer else ""
        return printable(" ".join(f"{self.path.name}{writer} at opset {self.opset}".split()))


def read_onnx(path: Path) -> OnnxFile:
    model = _parsed(path)
    opset = max((each.version for each in model.opset_import if each.domain in STANDARD), default=0)
    if not model.graph.output or not model.opset_import:
        raise Error(f"{path} is truncated, empty or not an ONNX model")
    newest = onnx.defs.onnx_opset_version()
    if opset and not OLDEST_OPSET <= opset <= newest:
        raise Error(
            f"{path} is at opset {opset}, and dlfc reads {OLDEST_OPSET} to {newest}",
            help="convert it with onnx.version_converter" if opset < newest else "upgrade `onnx`",
        )
    if model.functions:  # PyTorch's newer exporter may keep a module as a function
        try:
            model = inliner.inline_local_functions(model)
        except (onnx.checker.ValidationError, RuntimeError, ValueError) as error:
            raise Error(f"the functions in {path} are damaged", notes=[str(error)]) from None
    limits.STEPS.check(len(model.graph.node))
    return OnnxFile(path, model, opset or newest, _load_external_data(model, path))


def _parsed(path: Path) -> onnx.ModelProto:
    with file_errors("read", path):
        limits.ONNX_BYTES.check(path.stat().st_size)
        content = path.read_bytes()
    _refuse_pointer(path, content)
    try:
        return onnx.load_model_from_string(content)
    except DecodeError:
        pickled = content.startswith((b"PK\x03\x04", b"\x80"))
        raise Error(
            f"{path} is a zip or pickle file, and not ONNX"
            if pickled
            else f"{path} is truncated, damaged or not an ONNX model",
            help="export it with torch.onnx.export" if pickled else "copy or download it again",
        ) from None


def _refuse_pointer(path: Path, start: bytes) -> None:
    if start.startswith(LFS_POINTER):
        raise Error(f"{path} is a Git LFS pointer, and not the file", help="run `git lfs pull`")


def _load_external_data(model: onnx.ModelProto, path: Path) -> tuple[Path, ...]:
    """With `onnx`'s own loader, which keeps to the model's folder."""
    attributes = (each.t for node in model.graph.node for each in node.attribute)
    tensors = filter(
        external_data_helper.uses_external_data, (*model.graph.initializer, *attributes)
    )
    files: dict[Path, None] = {}
    for tensor in tensors:
        location = next((each.value for each in tensor.external_data if each.key == "location"), "")
        files[data := path.parent / location] = None
        try:
            external_data_helper.load_external_data_for_tensor(tensor, str(path.parent))
        except (onnx.checker.ValidationError, OSError, ValueError, RuntimeError) as error:
            raise _unloadable(path, data, location, error) from None
    return tuple(files)


def _unloadable(path: Path, data: Path, location: str, cause: Exception) -> Error:
    with file_errors("read", data):
        if Path(location).name == location and not data.exists():
            return Error(
                f"{path} keeps its weights as external data in {location}, which is missing",
                help="put that file in the same folder, under that name",
            )
        if Path(location).name == location and data.is_file() and not data.is_symlink():
            with data.open("rb") as file:
                _refuse_pointer(data, file.read(len(LFS_POINTER)))
    return Error(
        f"the external data of {path}, in {location}, is truncated or not a plain file beside it",
        notes=[str(cause)],
    )
