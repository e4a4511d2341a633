"""The operations of the graph, a file to a family, with the ops that their gradients need.

An op's class has its shape rule and its other facts, which `compiler/ir/op.py` lists. Its plain
kernel is in `runtime/backends/plain/kernels.py`, its gradient rule in
`compiler/autodiff/backward.py`, and its ONNX mapping in `compiler/export/onnx/mappings.py`.

In the formulas, `dy` is the gradient at the forward op's result.
"""

# With `*`, a new op is `ops.Name` as soon as it is written.
# ruff: noqa: F403
from dlfc.compiler.ops.decoding import *
from dlfc.compiler.ops.elementwise import *
from dlfc.compiler.ops.fused import *
from dlfc.compiler.ops.fused_attention import *
from dlfc.compiler.ops.linear import *
from dlfc.compiler.ops.pooling import *
from dlfc.compiler.ops.reduction import *
from dlfc.compiler.ops.sequence import *
from dlfc.compiler.ops.shape import *
from dlfc.compiler.ops.sources import *
