"""Small ONNX models as other exporters write them, and ONNX Runtime's results for any."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

import dlfc
from support.networks import assert_agree


class Sketch:
    """`m.Relu(x)` adds a node. Arrays and numbers among its inputs become initializers."""

    def __init__(self, *shape, opset=13, batch="N", kind=TensorProto.FLOAT):
        self.inputs = [helper.make_tensor_value_info("x", kind, [batch, *shape])]
        self.nodes, self.stored, self.opset = [], [], opset
        self.generator = np.random.default_rng(0)

    def weight(self, *shape, name=None):
        array = self.generator.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        return self.store(array, name)

    def store(self, value, name=None):
        array, name = np.asarray(value), name or f"c{len(self.stored)}"
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.stored.append(numpy_helper.from_array(array, name))
        return name

    def __getattr__(self, op_type):
        def add(*inputs, results=1, **attributes):
            name = f"{op_type}_{len(self.nodes)}"
            names = [each if isinstance(each, str) else self.store(each) for each in inputs]
            outputs = [f"{name}:{index}" for index in range(results)]
            self.nodes.append(helper.make_node(op_type, names, outputs, name, **attributes))
            return outputs if results > 1 else outputs[0]

        return add

    def save(self, path, *outputs):
        described = [helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in outputs]
        graph = helper.make_graph(self.nodes, "sketch", self.inputs, described, self.stored)
        domains = {node.domain: 1 for node in self.nodes} | {"": self.opset}
        opsets = [helper.make_opsetid(*each) for each in domains.items()]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
        return path


def assert_imports(path, batch=3, defines=None):
    """The source, once the network has given what ONNX Runtime gives for the file."""
    net = dlfc.load(path, defines)
    model, generator = net.compile(), np.random.default_rng(1)
    inputs = {
        name: generator.normal(size=(batch, *layer.shape)).astype(np.float32)
        for name, layer in net.program.inputs.items()
    }
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    feeds = {net.imported.inputs[name]: x for name, x in inputs.items()}
    expected = onnxruntime.InferenceSession(path, options).run(None, feeds)
    source = net.imported.source
    assert_agree(
        model.outputs(inputs), dict(zip(net.program.outputs, expected, strict=True)), source
    )
    return source


def body_of(source):
    """The network's statements on one line, after the input's."""
    lines = source[source.index("network") :].splitlines()[2:-1]
    return "; ".join(line.strip() for line in lines)
