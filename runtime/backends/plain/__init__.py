"""The plain path: each node in turn, on the simplest NumPy that computes it.

A graph only describes a computation. An interpreter gives it its meaning: it goes through the
nodes, and calls each op's *kernel*, the function that computes it, on the values so far.

>>> import dlfc, numpy as np
>>> graph = dlfc.parse("network N { input vector(2); dense(2, bias=false) -> relu }").program.graph
>>> weights = {"dense1.weight": np.array([[1, 1], [1, -1]])}
>>> run_graph(graph, weights, {"input": np.array([[2, 3]])})  # relu(2 + 3), relu(2 − 3)
{'output': array([[5., 0.]], dtype=float32)}

Read `interpreter.py`, and then `kernels.py`. The other back ends are tested against this one.
"""

from dlfc.runtime.backends.plain import (  # noqa: F401  (they register)
    decoding_kernels,
    kernels,
    sequence_kernels,
)
from dlfc.runtime.backends.plain.interpreter import KERNELS, apply, evaluate, run_graph

__all__ = ["KERNELS", "apply", "evaluate", "run_graph"]
