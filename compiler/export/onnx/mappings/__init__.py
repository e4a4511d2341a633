"""Each op as ONNX operators, all of which have CUDA kernels in ONNX Runtime at our opset."""

from dlfc.compiler.export.onnx.mappings import (  # noqa: F401
    activations,
    elementwise,
    linear,
    normalization,
    pooling,
    shape,
)
