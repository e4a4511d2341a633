"""dlfc: describe a neural network in a few lines, then count, draw, run and export it.

import dlfc

net = dlfc.load("lenet5.dl")
net.summary().params
net.draw().save("lenet5.svg")
y = net.compile(seed=0)(x)
"""

from importlib import import_module

TYPE_CHECKING = False  # `typing` would take longer to import than all that handles Ctrl-C
if TYPE_CHECKING:
    from dlfc.compiler.base.diagnostics import Error
    from dlfc.model import Model
    from dlfc.network import Network, load, parse

__all__ = ["Error", "Model", "Network", "load", "parse"]

_HOMES = {"Error": "compiler.base.diagnostics", "Model": "model"}  # the others are in `network`


def __getattr__(name: str) -> object:
    """Each is imported at its first use: a summary should not have to wait for NumPy."""
    if name == "__version__":
        return import_module("importlib.metadata").version("dlfc")
    if name not in __all__:
        raise AttributeError(f"module 'dlfc' has no attribute {name!r}")
    return getattr(import_module(f"dlfc.{_HOMES.get(name, 'network')}"), name)


def __dir__() -> list[str]:
    return __all__
