"""The built-in layers. Each is one function, from which everything else about it is derived.

A layer is what the author of a network writes, and an op is what the machine runs. A layer's
function checks the arguments, declares the weights, emits ops, and records its arithmetic:

>>> import dlfc
>>> net = dlfc.parse("network N { input vector(3); dense(2) }")
>>> print(net.ir("source"))
%0 = input() : N×3  # input
%1 = dense(%0, @dense1.weight, @dense1.bias) : N×2  # dense1
return output=%1
>>> for line in net.program.layers["dense1"].calculations:
...     print(f"{line.subject}: {line.rule} = {line.numbers}")
parameters: inputs × width + width = 3 × 2 + 2 = 8
MACs: inputs × width = 3 × 2 = 6

Read `dense`, with `definition` for what `@layer` makes of it, `arguments` for its annotations and
`context` for what it can do. `convolution` and `pooling` share `windows`, and
`masking` lets them work on sequences.
"""

from dlfc.compiler.layers import (  # noqa: F401  (importing a family registers its layers)
    activations,
    attention,
    augmentation,
    convolution,
    dense,
    inputs,
    merges,
    normalization,
    pooling,
    recurrent,
    scaling,
    sequences,
    shapes,
)
from dlfc.compiler.layers.definition import DEFINITIONS, Definition, Parameter, Role, definition_of

__all__ = ["DEFINITIONS", "Definition", "Parameter", "Role", "definition_of"]
