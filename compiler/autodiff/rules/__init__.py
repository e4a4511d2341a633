"""The chain rule for each op, in files named like the op's own.

A rule takes the op, the gradient `dy` at its result, the result `y` and the inputs. It returns the
gradient at each input. Those that nobody needs are dead code, and go like any other.
"""

from dlfc.compiler.autodiff.rules import (  # noqa: F401  (importing a family registers its rules)
    activations,
    elementwise,
    linear,
    normalization,
    pooling,
    reduction,
    shape,
)
from dlfc.compiler.autodiff.rules.table import RULES

__all__ = ["RULES"]
