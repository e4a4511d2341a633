"""dlfc: describe a neural network in a few lines, then count, draw, run and export it.

import dlfc

net = dlfc.load("lenet5.dl")
net.summary().params
net.draw().save("lenet5.svg")
y = net.compile(seed=0)(x)
"""

from typing import TYPE_CHECKING, Any

from dlfc.compiler.diagnostics import Error
from dlfc.network import Network, load, parse

if TYPE_CHECKING:
    from dlfc.model import Model

__all__ = ["Error", "Model", "Network", "load", "parse"]


def __getattr__(name: str) -> Any:
    """`Model` brings NumPy with it, which a summary should not have to wait for."""
    if name == "Model":
        from dlfc.model import Model

        return Model
    raise AttributeError(f"module 'dlfc' has no attribute {name!r}")
