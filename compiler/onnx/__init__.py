"""The graph as an ONNX model."""

from dlfc.compiler.onnx.export import OPSET, to_onnx

__all__ = ["OPSET", "to_onnx"]
