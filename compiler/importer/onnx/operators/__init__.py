"""The translation of each ONNX operator into steps, a file to a family."""

from dlfc.compiler.importer.onnx.operators import (  # noqa: F401  (importing registers them)
    activations,
    arithmetic,
    linear,
    normalization,
    pooling,
    resize,
    shape,
    slicing,
)
