"""The plain path: each node in turn, on the simplest NumPy that computes it.

Read this first. It is also what the scheduled path is tested against.
"""

from dlfc.runtime.backends.plain import (  # noqa: F401  (importing a family registers its kernels)
    activations,
    elementwise,
    gradients,
    linear,
    normalization,
    pooling,
    reduction,
    shape,
)
from dlfc.runtime.backends.plain.interpreter import apply, evaluate, run_graph
from dlfc.runtime.backends.plain.table import KERNELS

__all__ = ["KERNELS", "apply", "evaluate", "run_graph"]
