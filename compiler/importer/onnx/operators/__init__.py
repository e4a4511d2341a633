"""The translation of each ONNX operator into steps, with a file for each family of operators."""

from dlfc.compiler.importer.onnx.operators import (  # noqa: F401  (importing registers them)
    activations,
    arithmetic,
    normalization,
    resizing,
    shape,
    windows,
)
