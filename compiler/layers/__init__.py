"""The built-in layers. Each is one function, from which everything else about it is derived.

Read `dense`, with `definition` for what `@layer` makes of it, `arguments` for its annotations and
`ctx` for what it can do. `convolution` and `pooling` share `windows`.
"""

from dlfc.compiler.layers import (  # noqa: F401  (importing a family registers its layers)
    activations,
    convolution,
    dense,
    inputs,
    merges,
    normalization,
    pooling,
    shapes,
)
from dlfc.compiler.layers.definition import DEFINITIONS, Definition, Parameter, Role, definition_of

__all__ = ["DEFINITIONS", "Definition", "Parameter", "Role", "definition_of"]
