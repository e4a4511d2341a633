"""All the trained weights as one long vector, so that an update is a few long NumPy calls."""

from collections.abc import Collection, Mapping

from dlfc.compiler.schedule.plan import ALIGNMENT
from dlfc.runtime.backends.arrays import Array, aligned


class Parameters:
    """Matrices and kernels come first, then the scales of normalizations, and biases last."""

    def __init__(self, weights: Mapping[str, Array], trained: Collection[str]) -> None:
        names = sorted(trained, key=lambda name: (_is_bias(name), weights[name].ndim == 1, name))
        starts, size = {}, 0
        for name in names:
            starts[name] = size
            size += weights[name].size + -weights[name].size % (ALIGNMENT // 4)
        self.values, self.gradient = self.zeros(size), self.zeros(size)
        self.matrices_end = min((starts[n] for n in names if weights[n].ndim == 1), default=size)
        self.biases_start = min((starts[n] for n in names if _is_bias(n)), default=size)

        def by_name(vector: Array) -> dict[str, Array]:
            return {
                name: vector[starts[name] :][: weights[name].size].reshape(weights[name].shape)
                for name in names
            }

        self.weights, self.gradients = by_name(self.values), by_name(self.gradient)
        for name, view in self.weights.items():
            view[...] = weights[name]

    @staticmethod
    def zeros(size: int) -> Array:
        vector = aligned((size,))
        vector.fill(0)
        return vector


def _is_bias(name: str) -> bool:
    return name.endswith(".bias")
