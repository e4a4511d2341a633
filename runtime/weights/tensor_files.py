"""safetensors files, marked with the version of dlfc's use of them."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import ArrayLike

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import PathLike, file_errors, write_whole

FORMAT_KEY = "dlfc.format"
FORMATS = ("1", "2")  # a file is in the first, unless its metadata needs a later one
LENGTH_BYTES = 8  # a file opens with the length of its JSON header
NO_PICKLES = "dlfc never unpickles, because a pickle can run any code"


def write_tensors(
    path: PathLike, tensors: Mapping[str, ArrayLike], metadata: Mapping[str, str]
) -> None:
    # safetensors writes the bytes as they lie, so a transposed view would come out scrambled.
    arrays = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
    content = safetensors.numpy.save(arrays, {FORMAT_KEY: FORMATS[0], **metadata})
    write_whole(path, _with_sorted_header(content))


def _with_sorted_header(content: bytes) -> bytes:
    """safetensors lists the metadata in any order, and equal weights should give equal files."""
    length = int.from_bytes(content[:LENGTH_BYTES], "little")
    end = LENGTH_BYTES + length
    header = json.loads(content[LENGTH_BYTES:end])
    header["__metadata__"] = dict(sorted(header["__metadata__"].items()))
    text = json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return b"".join([len(text).to_bytes(LENGTH_BYTES, "little"), text, memoryview(content)[end:]])


@contextmanager
def open_tensors(path: Path) -> Iterator[Any]:
    with file_errors("read", path):
        with path.open("rb") as file:
            start = file.read(64)
        try:
            # A mapped file would stay in memory, beside the copies of its tensors.
            with safetensors.safe_open(path, framework="numpy", backend="pread") as tensors:
                version = (tensors.metadata() or {}).get(FORMAT_KEY, FORMATS[0])
                if version not in FORMATS:
                    raise Error(
                        f"{path} is in format {version}, from a newer dlfc", help="upgrade dlfc"
                    )
                yield tensors
        except safetensors.SafetensorError as error:
            raise _not_safetensors(path, start, error) from None


def _not_safetensors(path: Path, start: bytes, cause: Exception) -> Error:
    if start.startswith(b"version https://git-lfs"):
        return Error(f"{path} is a Git LFS pointer, and not the weights", help="run `git lfs pull`")
    if start.startswith((b"PK\x03\x04", b"\x80")):
        return Error(
            f"{path} is a zip or pickle file, and not safetensors",
            notes=[NO_PICKLES],
            help="in PyTorch: safetensors.torch.save_file({name: tensor.contiguous().clone() "
            'for name, tensor in model.state_dict().items()}, "net.safetensors")',
        )
    return Error(f"{path} is truncated, damaged or not a safetensors file", notes=[str(cause)])
