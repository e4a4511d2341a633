"""Going through the file's nodes, and finding for each a constant or some steps.

A node that cannot be translated leaves a gap, which is a step that records the reason. A gap
matters only if it reaches an output, since a recognized idiom may still replace it.
"""

import re
from collections.abc import Mapping, Sequence

from onnx import NodeProto, TensorProto, ValueInfoProto, numpy_helper

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.importer.onnx import operators, reading  # noqa: F401  (it registers them)
from dlfc.compiler.importer.onnx.call import (
    OPERATORS,
    KnownTensor,
    OnnxCall,
    Value,
    folded,
    inferred_shapes,
)
from dlfc.compiler.importer.onnx.idioms import Idioms
from dlfc.compiler.importer.onnx.reading import STANDARD, OnnxFile
from dlfc.compiler.importer.steps import (
    UNSUPPORTED,
    ImportedStep,
    StepGraph,
    TensorView,
    UnsupportedError,
    expect,
)

# These are raised when a node lacks operands, or has attributes of the wrong kind or length.
MALFORMED = (IndexError, KeyError, TypeError, ValueError, AttributeError, ArithmeticError)
CASTABLE_TYPES = re.compile(r"u?int(8|16|32|64)|bool|float16|double")


def translated(file: OnnxFile, defines: Mapping[str, object]) -> StepGraph:
    return _Translator(file).translate(reading.input_steps(file, defines))


class _Translator:
    def __init__(self, file: OnnxFile) -> None:
        self.file, self.graph = file, file.model.graph
        fixed = reading.fixed_batch(file)
        self.batch, self.other_batch = (fixed, fixed) if fixed else reading.SYMBOLIC_BATCHES
        self.values: dict[str, Value] = {
            tensor.name: self.stored(tensor) for tensor in self.graph.initializer
        }
        self.idioms = Idioms(self.values)

    def translate(self, inputs: dict[str, ImportedStep]) -> StepGraph:
        for described in reading.real_inputs(self.file):
            self.values[described.name] = _input_value(described, inputs[described.name])
        for node in self.graph.node:
            operands = [self.value(name) for name in node.input]
            call = OnnxCall(node, operands, self.file.opset, self.batch)
            self.values.update(zip(node.output, self.results(call), strict=False))
            self.idioms.note(call)
        outputs = {each.name: self.output(each.name) for each in self.graph.output}
        return StepGraph(inputs, outputs, self.file.is_ours)

    def stored(self, tensor: TensorProto) -> KnownTensor:
        try:
            return KnownTensor(numpy_helper.to_array(tensor), stored_as=tensor.name)
        except MALFORMED as error:
            raise Error(
                f"the tensor `{tensor.name}` in {self.file.path} is truncated or damaged",
                notes=[str(error)],
            ) from None

    def value(self, name: str) -> Value | None:
        if name and name not in self.values:
            notes = ["sparse weights are not read"] if self.graph.sparse_initializer else []
            message = f"{self.file.path} is damaged: `{name}` is used before anything computes it"
            raise Error(message, notes=notes)
        return self.values[name] if name else None

    def output(self, name: str) -> ImportedStep:
        value = self.value(name)
        if not isinstance(value, TensorView):
            return _gap("output", name, "it does not depend on the samples", [])
        return _step_of(value)

    def results(self, call: OnnxCall) -> Sequence[Value]:
        """A value for each output of the node, with gaps for those that it cannot give."""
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

    def translation(self, call: OnnxCall) -> Sequence[Value]:
        op_type, computed = call.node.op_type, call.computed_inputs
        expect(call.node.domain in STANDARD, f"dlfc has no operators of {call.node.domain}")
        after_a_gap = any(not value.step.shape for value in computed)
        if after_a_gap and op_type in (*OPERATORS, "Shape"):
            raise UnsupportedError("")  # it only lacks a shape, so it gets no error of its own
        casts_a_constant = op_type == "CastLike" and isinstance(call.inputs[0], KnownTensor)
        if not computed or op_type in ("Shape", "Size") or casts_a_constant:
            return folded(call, self.other_batch)
        if not after_a_gap and (idiom := self.idioms.ending_at(call)):
            return [idiom]
        expect(op_type in OPERATORS, "dlfc has no such layer")
        result = OPERATORS[op_type](call)
        return [result] if isinstance(result, TensorView) else result

    def gaps(self, call: OnnxCall, reason: str) -> list[Value]:
        """A gap gets its shape if ONNX can infer it, so that later nodes can be translated."""
        sources = list(map(_step_of, call.computed_inputs))
        can_infer = sources and all(step.shape for step in sources)
        found: list[Value] = []
        for whole in inferred_shapes(call) if can_infer else [None] * len(call.node.output):
            gap = _gap(call.node.op_type, _node_name(call.node), reason, sources)
            if whole and whole[0] == call.batch:
                gap.shape = whole[1:] or (1,)
                found.append(TensorView(gap, tuple(range(len(whole) - 1))))
            else:
                found.append(TensorView(gap, ()))
        return found


def _input_value(described: ValueInfoProto, step: ImportedStep) -> TensorView:
    """An input of another type is a gap, which a `Cast` to float32 may close again."""
    kind = reading.type_name(described)
    if kind == "float":
        return TensorView.of(step)
    gap = _gap("input", described.name, f"it holds {kind}, not float32", [step])
    gap.shape, gap.arguments["castable"] = step.shape, bool(CASTABLE_TYPES.fullmatch(kind))
    return TensorView.of(gap)


def _step_of(value: TensorView) -> ImportedStep:
    return value.materialized() if value.step.shape else value.step


def _gap(op_type: str, node: str, reason: str, sources: list[ImportedStep]) -> ImportedStep:
    return ImportedStep(
        UNSUPPORTED, {"operator": op_type, "reason": reason}, list(sources), (), name=node
    )


def _node_name(node: NodeProto) -> str:
    return str(node.name or next(iter(node.output), ""))
