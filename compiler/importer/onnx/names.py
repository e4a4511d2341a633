"""Labels from the model's own names, where those say anything."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from dlfc.compiler.base.spelling import fold_name
from dlfc.compiler.frontend import built_in
from dlfc.compiler.frontend.tokens import KEYWORDS
from dlfc.compiler.frontend.values import Bound
from dlfc.compiler.importer.onnx.reading import OnnxFile
from dlfc.compiler.importer.onnx.steps import Step

LONGEST_LABEL = 80
WEIGHT_ENDINGS = re.compile(
    r"""\.weight$                                       # PyTorch
      | (/([A-Z]\w*|convolution|depthwise|conv(2d)?_transpose(?=/R)|separable_conv2d(?=/R)))*
        /ReadVariableOp.*                               # TensorFlow
      | /(\w*kernel|gamma|weights)(:\d+)?$              # Keras
      | [_/](sc_)?(w|s|W|scale|weight|gamma)(_0)?$      # Caffe2 and MXNet
    """,
    re.VERBOSE,
)


def layer_name(weight: str, node: str) -> str:
    """From `layer1.0.conv1.weight`, or else from the node `/layer1/layer1.0/conv1/Conv`.

    A name such as `onnx::Conv_497` or `Parameter5` says nothing, and gives none.
    """
    if (ending := WEIGHT_ENDINGS.search(weight)) and ending.start():
        return dotted(weight[: ending.start()])
    if not node.startswith("/"):
        return ""
    modules: list[str] = []
    for module in node.split("/")[1:-1]:  # a member of a list repeats the list's name
        if modules and module.startswith(f"{modules[-1]}."):
            modules.pop()
        modules.append(module)
    return dotted(".".join(modules))


def dotted(name: str) -> str:
    """With only the characters that a label may have."""
    parts = (re.sub(r"[\W_]+", "_", part).strip("_") for part in re.split(r"[./]", name))
    return ".".join(filter(None, parts))[-LONGEST_LABEL:].strip("._")


def can_label(name: str) -> bool:
    """It must hide no built-in name. That of a layer which needs arguments is in no danger."""
    value = built_in.look_up(name)
    harmless = value is None or (isinstance(value, Bound) and name in ("conv", "dense"))
    return harmless and fold_name(name) not in KEYWORDS and any(map(str.isalpha, name))


def common_start(names: Iterable[str], separators: str = "._") -> str:
    """The whole words that all of them begin with."""
    words = [re.split(f"(?=[{separators}])", name) for name in names]
    shared = takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False))
    return "".join(column[0] for column in shared)


def short_names(steps: Sequence[Step]) -> dict[Step, str]:
    """`sequential.dense` and `sequential.dense_1` are `dense` and `dense_1`."""
    names = [step.name for step in steps]
    scope = common_start((name.rpartition(".")[0] for name in names if name), ".")
    short = [name.removeprefix(f"{scope}.") for name in names]
    can_shorten = scope and all(can_label(name) for name in short if name)
    return dict(zip(steps, short if can_shorten else names, strict=True))


def network_name(file: OnnxFile) -> str:
    """A graph's own name is its exporter's, such as `main_graph`, so the file's is taken."""
    stem = file.path.stem if file.path.stem != "model" else file.path.resolve().parent.name
    words = re.findall(r"[^\W_]+", file.model.graph.name if file.is_ours else stem)
    name = "".join(word[0].upper() + word[1:] for word in words)[:LONGEST_LABEL]
    return name if name[:1].isalpha() and can_label(name) else "Model"
