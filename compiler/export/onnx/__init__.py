"""To and from ONNX, the file format that most frameworks and runtimes exchange networks in.

For the export, begin with `export.py`. It walks the graph, and `mappings/` writes each op as ONNX
operators, with `writer.py`. The way back is `importing/`.
"""

from dlfc.compiler.export.onnx.model import OPSET, to_onnx

__all__ = ["OPSET", "to_onnx"]
