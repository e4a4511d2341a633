"""Telling parameters from other constants. ONNX does not mark them, so their names have to."""

import json
import re

from dlfc.compiler.export.onnx.model import BUFFERS
from dlfc.compiler.importer.onnx.reading import OnnxFile
from dlfc.compiler.importer.steps import Role

TRAINED = re.compile(r"((^|[./])(weight|bias|gamma|beta)(:\d+)?|pos(ition)?_?emb\w*)$")
FOLDED_BY_PYTORCH = re.compile(r"val_\d+")  # its newer exporter stores every constant
OUR_WEIGHTS = re.compile(r"\.(weight|bias|running_mean|running_var)\w*$")


def stored_name(file: OnnxFile, name: str) -> str:
    """Our export stores a shared `scale.weight` once more for each use, as `scale.weight_2`."""
    return re.sub(r"(?:(?<=\.weight)|(?<=\.bias))_\d+$", "", name) if file.is_ours else name


def role_of(file: OnnxFile, initializer: str) -> Role:
    name = stored_name(file, initializer)
    if file.roles is not None:
        return file.roles.get(name, Role.LITERAL)
    if file.is_ours:
        if json.dumps(name) in file.metadata.get(BUFFERS, "") or ".running_" in name:
            return Role.BUFFER
        return Role.PARAMETER if OUR_WEIGHTS.search(name) else Role.LITERAL
    if TRAINED.search(name):
        return Role.PARAMETER
    return Role.LITERAL if FOLDED_BY_PYTORCH.fullmatch(name) else Role.STORED
