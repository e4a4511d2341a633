"""Going through the file's nodes, and finding for each a constant or some steps."""

import re
from collections.abc import Mapping, Sequence

from onnx import NodeProto, TensorProto, numpy_helper

from dlfc.compiler.diagnostics import Error
from dlfc.compiler.onnx.importing import boundary, operators  # noqa: F401  (that registers them)
from dlfc.compiler.onnx.importing.call import OPERATORS, Call, Value
from dlfc.compiler.onnx.importing.evaluation import folded, inferred_shapes
from dlfc.compiler.onnx.importing.idioms import Idioms
from dlfc.compiler.onnx.importing.reading import STANDARD, OnnxFile
from dlfc.compiler.onnx.importing.steps import UNSUPPORTED, Flow, Step, UnsupportedError, demand
from dlfc.compiler.onnx.importing.values import Flowing, Known

# What a node with missing operands or attributes of the wrong kind or length leads to.
MALFORMED = (IndexError, KeyError, TypeError, ValueError, AttributeError, ArithmeticError)
NUMPY_TYPES = re.compile(r"u?int(8|16|32|64)|bool|float16|double")


def translated(file: OnnxFile, defines: Mapping[str, object]) -> Flow:
    return _Translator(file).flow(boundary.input_steps(file, defines))


class _Translator:
    def __init__(self, file: OnnxFile) -> None:
        self.file, self.graph = file, file.model.graph
        fixed = boundary.fixed_batch(file)
        self.batch, self.other_batch = (fixed, fixed) if fixed else boundary.SYMBOLIC_BATCHES
        self.values: dict[str, Value] = {t.name: self.stored(t) for t in self.graph.initializer}
        self.idioms = Idioms(self.values)

    def flow(self, inputs: dict[str, Step]) -> Flow:
        for described in boundary.real_inputs(self.file):
            step, kind = inputs[described.name], boundary.type_name(described)
            if kind != "float":
                step = _gap(
                    "input", described.name, f"it holds {kind}, not float32", [step], step.shape
                )
                step.arguments["castable"] = bool(NUMPY_TYPES.fullmatch(kind))
            self.values[described.name] = Flowing.of(step)
        for node in self.graph.node:
            call = Call(
                node, [self.value(name) for name in node.input], self.file.opset, self.batch
            )
            self.values.update(zip(node.output, self.results(call), strict=False))
            self.idioms.note(call)
        outputs = {each.name: self.output(each.name) for each in self.graph.output}
        return Flow(inputs, outputs, self.file.is_ours)

    def stored(self, tensor: TensorProto) -> Known:
        try:
            return Known(numpy_helper.to_array(tensor), stored_as=tensor.name)
        except MALFORMED as error:
            raise Error(
                f"the tensor `{tensor.name}` in {self.file.path} is truncated or damaged",
                notes=[str(error)],
            ) from None

    def value(self, name: str) -> Value | None:
        if name and name not in self.values:
            raise Error(
                f"{self.file.path} is damaged: `{name}` is used before anything computes it",
                notes=["sparse weights are not read"] * bool(self.graph.sparse_initializer),
            )
        return self.values[name] if name else None

    def output(self, name: str) -> Step:
        value = self.value(name)
        if not isinstance(value, Flowing):
            return _gap("output", name, "it does not depend on the samples", [], ())
        return _step_of(value)

    def results(self, call: Call) -> Sequence[Value]:
        """A node that cannot be translated leaves a gap, which matters only if it is ever used."""
        try:
            found = self.translation(call)
            reason = "only its first output can be used"
        except UnsupportedError as error:
            found, reason = [], str(error)
        except MALFORMED as error:
            found, reason = [], f"its operands or attributes do not fit it ({error})"
        if len(found) >= len(call.node.output):
            return found
        return [*found, *self.gaps(call, reason)[len(found) :]]

    def translation(self, call: Call) -> Sequence[Value]:
        op_type = call.node.op_type
        flowing = [value for value in call.inputs if isinstance(value, Flowing)]
        demand(call.node.domain in STANDARD, f"dlfc has no operators of {call.node.domain}")
        after_a_gap = any(not value.step.shape for value in flowing)
        demand(not after_a_gap or op_type not in (*OPERATORS, "Shape"), "")  # no fault of its own
        typed_only = op_type == "CastLike" and isinstance(call.inputs[0], Known)
        if not flowing or op_type in ("Shape", "Size") or typed_only:
            return folded(call, self.other_batch)
        if not after_a_gap and (idiom := self.idioms.ending_at(call)):
            return [idiom]
        demand(op_type in OPERATORS, "dlfc has no such layer")
        result = OPERATORS[op_type](call)
        return [result] if isinstance(result, Flowing) else result

    def gaps(self, call: Call, reason: str) -> list[Value]:
        flowing = [value for value in call.inputs if isinstance(value, Flowing)]
        sources = list(map(_step_of, flowing))
        shapes = inferred_shapes(call) if all(step.shape for step in sources) else []
        found: list[Value] = []
        for index, _ in enumerate(call.node.output):
            whole = shapes[index] if shapes else None
            shape = (whole[1:] or (1,)) if whole and whole[0] == call.batch and flowing else ()
            step = _gap(call.node.op_type, _node_name(call.node), reason, sources, shape)
            found.append(Flowing(step, tuple(range(len(whole or ()) - 1)) if shape else ()))
        return found


def _step_of(value: Flowing) -> Step:
    return value.settled() if value.step.shape else value.step


def _gap(op_type: str, node: str, reason: str, sources: list[Step], shape: tuple[int, ...]) -> Step:
    return Step(
        UNSUPPORTED, {"operator": op_type, "reason": reason}, list(sources), shape, name=node
    )


def _node_name(node: NodeProto) -> str:
    return str(node.name or next(iter(node.output), ""))
