"""Writing a network as PyTorch source, with what its weights' record adds to the arithmetic."""

from dataclasses import asdict
from pathlib import Path

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import PathLike, check_suffix, file_errors, write_whole
from dlfc.compiler.export.pytorch import StoredRecord, StoredScaling, to_pytorch
from dlfc.compiler.export.pytorch.checksum import is_unedited, with_checksum
from dlfc.compiler.ir.program import Program
from dlfc.runtime.weights.initialization import table_variances
from dlfc.runtime.weights.record import RECORD_TENSOR, Record

SUFFIX = ".py"


def is_python(path: PathLike) -> bool:
    return Path(path).suffix.lower() == SUFFIX


def save_pytorch(program: Program, record: Record, path: PathLike, force: bool) -> None:
    check_suffix(path, SUFFIX)
    with file_errors("write", path):
        old = Path(path).read_bytes() if Path(path).is_file() and not force else b""
    if old.strip() and not is_unedited(old):
        raise Error(
            f"{path} has been edited, or dlfc did not write it",
            help="choose another -o, or add --force to replace it",
        )
    inputs, targets = (
        StoredScaling(**asdict(each)) if each else None
        for each in (record.input_scaling, record.target_scaling)
    )
    stored = StoredRecord(RECORD_TENSOR, record.for_state_dict()) if record.changes_data else None
    source = to_pytorch(program, inputs, targets, table_variances(program), stored)
    write_whole(path, with_checksum(source))
