"""Classifiers that end in labels, and the operators that scikit-learn's pipelines add.

A network gives scores, and `dlfc run` turns them into a class. So an output that holds the best
class is left out, a `ZipMap` gives way to the probabilities in it, and their labels become the
names of the classes. This rewrites the model, before it is translated.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.importer.onnx.reading import OnnxFile

ML = "ai.onnx.ml"
PASSES_ON = ("Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze")
LOOKS_UP = ("ArrayFeatureExtractor", "Gather")  # from a list of labels, by an index


def without_label_outputs(file: OnnxFile) -> OnnxFile:
    """The file's model is changed in place, and its notes say how."""
    graph = file.model.graph
    outputs = _Outputs(graph, from_scikit_learn=file.model.producer_name == "skl2onnx")
    if outputs.notes:
        described = {each.name: each for each in graph.output}
        kept = [described.get(name) or _float_value(name) for name in outputs.names]
        del graph.output[:]
        graph.output.extend(kept)
        _keep_only(graph, outputs.leading_to(outputs.names))
    if outputs.classes and "dlfc.classes" not in file.metadata:
        facts = {"dlfc.classes": json.dumps(list(map(str, outputs.classes)))}
        helper.set_model_props(file.model, file.metadata | facts)
    _spell_out_scalers(graph)
    return replace(file, notes=tuple(outputs.notes))


class _Outputs:
    """The tensors that are to be the outputs, the labels of the classes, and what changed."""

    def __init__(self, graph: GraphProto, from_scikit_learn: bool) -> None:
        self.producers = {name: node for node in graph.node for name in node.output}
        self.stored = {tensor.name: tensor for tensor in graph.initializer}
        self.names: list[str] = []
        self.notes: list[str] = []
        self.classes: Sequence[object] = ()
        labels = {}
        for each in graph.output:
            if scores := self.scores_of_label(each.name):
                labels[each.name] = scores
            else:
                self.names.append(self.unwrapped(each.name, from_scikit_learn))
        computed = self.leading_to(self.names)
        for name, scores in labels.items():
            if scores not in computed:
                self.names.append(scores)
                computed.add(scores)
            self.notes.append(f"the output `{name}` is a label, so only its scores are kept")
        if len(self.names) > 1:  # which of them would the classes belong to?
            self.classes = ()

    def origin(self, name: str) -> NodeProto | None:
        """The node that made a tensor's values, whatever their type and shape have become."""
        node = self.producers.get(name)
        for _ in self.producers:  # a damaged file could have a cycle
            if not node or node.op_type not in PASSES_ON or not node.input:
                break
            node = self.producers.get(node.input[0])
        return node if node and node.input else None

    def scores_of_label(self, name: str) -> str | None:
        node, labels = self.origin(name), None
        if node and node.op_type in LOOKS_UP and node.input[1:] and node.input[0] in self.stored:
            labels, node = self.stored[node.input[0]], self.origin(node.input[1])
        if not node or node.op_type not in ("ArgMax", "Binarizer"):
            return None
        if node.op_type == "ArgMax" and not _attribute(node, "axis"):  # over the batch
            return None
        if labels is not None:
            if len(labels.dims) != 1:
                return None
            self.classes = _labels_in(labels)
        return str(node.input[0])

    def unwrapped(self, name: str, from_scikit_learn: bool) -> str:
        node = self.producers.get(name)
        if not node or not node.input:
            return name
        if node.op_type == "ZipMap":
            texts = [x.decode(errors="replace") for x in _attribute(node, "classlabels_strings")]
            self.classes = texts or _attribute(node, "classlabels_int64s")
            self.notes.append(f"the output `{name}` is an array here, with a column for each class")
        elif from_scikit_learn and node.op_type == "Reshape":  # to a column, even from several
            self.notes.append(f"the output `{name}` has a row for each sample")
        else:
            return name
        return str(node.input[0])

    def leading_to(self, names: Iterable[str]) -> set[str]:
        """These tensors and all that they are computed from."""
        found, pending = set(), list(names)
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                pending += _read_by(self.producers[name]) if name in self.producers else []
        return found


def _labels_in(tensor: TensorProto) -> list[object]:
    try:
        return list(numpy_helper.to_array(tensor).tolist())
    except (ValueError, TypeError, KeyError):
        raise Error(f"the labels in the tensor `{tensor.name}` are damaged") from None


def _read_by(node: NodeProto) -> list[str]:
    inner = (inside for each in node.attribute for inside in each.g.node)
    return [*node.input, *(name for inside in inner for name in _read_by(inside))]


def _attribute(node: NodeProto, name: str) -> list[Any]:
    """Its values as a list, which is empty if it is left out or 0."""
    found = next((each for each in node.attribute if each.name == name), None)
    return [*found.floats, *found.ints, *found.strings, *filter(None, [found.i])] if found else []


def _float_value(name: str) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, None)


def _keep_only(graph: GraphProto, needed: set[str]) -> None:
    for index in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[index].output):
            del graph.node[index]


def _spell_out_scalers(graph: GraphProto) -> None:
    """A Scaler's (x − offset)·scale is written as (x − mean)/std, which is a `normalize`."""
    for index, node in reversed(list(enumerate(graph.node))):
        if (node.domain, node.op_type, len(node.input), len(node.output)) != (ML, "Scaler", 1, 1):
            continue
        (x,), (y,) = node.input, node.output
        offset, scale = _attribute(node, "offset") or [0], _attribute(node, "scale") or [1]
        if not all(scale):
            continue
        for name, array in (("mean", offset), ("std", np.reciprocal(scale, dtype=np.float64))):
            tensor = numpy_helper.from_array(np.array(array, np.float32), f"{y}/{name}")
            graph.initializer.append(tensor)
        del graph.node[index]
        for step in (
            helper.make_node("Div", [f"{y}/centred", f"{y}/std"], [y]),
            helper.make_node("Sub", [f"{y}/float", f"{y}/mean"], [f"{y}/centred"]),
            helper.make_node("Cast", [x], [f"{y}/float"], to=TensorProto.FLOAT),
        ):
            graph.node.insert(index, step)
