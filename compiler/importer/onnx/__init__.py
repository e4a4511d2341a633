"""From an ONNX file to a graph of imported steps, which the decompiler turns into source.

1. `reading.py` opens the file, and declares its inputs. `classifiers.py` takes off the nodes that
   turn scores into labels, and `roles.py` tells parameters from other constants.
2. `translation.py` goes through the nodes. It folds constants with `call.py`, recognizes layers
   that are spelled out in several nodes with `idioms.py`, and has a rule for each other operator
   in `operators/`. A node without a translation leaves one of the `gaps.py`, unless
   `single_sample.py` can read it as work on one sample.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dlfc.compiler.base.files import PathLike
from dlfc.compiler.importer.decompiler import Decompiled, decompile
from dlfc.compiler.importer.onnx.classifiers import without_label_outputs
from dlfc.compiler.importer.onnx.reading import OnnxFile, read_onnx
from dlfc.compiler.importer.onnx.translation import translated


@dataclass(frozen=True)
class Imported(Decompiled):
    file: OnnxFile


def import_onnx(path: PathLike, defines: Mapping[str, object] | None = None) -> Imported:
    """`defines` gives a size to each axis of an input that the file leaves open."""
    file = without_label_outputs(read_onnx(Path(path)))
    result = decompile(translated(file, defines or {}), file.network_name, file.origin, str(path))
    return Imported(**vars(result), file=file)
