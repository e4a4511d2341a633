"""Checking the arrays that a caller passes against the network's inputs."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import listed, times
from dlfc.compiler.ir.program import Layer, Program

Feed = ArrayLike | Mapping[str, ArrayLike]


def checked_feeds(program: Program, given: Feed) -> dict[str, np.ndarray]:
    """Each input as N × its shape. Nothing is copied, and any real number type will do."""
    if not isinstance(given, Mapping):
        if len(program.inputs) > 1:
            raise Error(
                f"{program.name} has the inputs {_names(program.inputs)}",
                help="pass a dict of arrays, by name",
            )
        given = dict.fromkeys(program.inputs, given)
    keys = program.input_keys(given)
    if set(given) != set(keys.values()):
        found = _names(given) or "none"
        raise Error(f"{program.name} takes {_names(program.inputs)}, but the arrays are {found}")
    arrays = {name: as_batch(layer, given[keys[name]])[0] for name, layer in program.inputs.items()}
    if len(set(map(len, arrays.values()))) > 1:
        sizes = listed(f"`{name}` has {len(array)}" for name, array in arrays.items())
        raise Error(f"every input needs the same number of samples, but {sizes}")
    return arrays


def _names(named: Mapping[str, object]) -> str:
    return listed(f"`{name}`" for name in named)


def as_batch(
    layer: Layer, values: ArrayLike, source: str = "the array", *, from_file: bool = False
) -> tuple[np.ndarray, str]:
    """The array as N × the input's shape, and how it was read if not as it stood.

    An array that fits as it stands is taken so. A file may hold one sample with no batch axis.
    """
    array = real_numbers(values, source)
    sample = layer.shape
    batches = [array, array[np.newaxis]] if from_file else [array]
    for batch in batches:
        if batch.shape[1:] == sample:
            return batch, ""
    has_channels = layer.kind == "image" or (from_file and len(sample) == 3)
    if has_channels:
        for batch in batches:
            if batch.shape[1:] == (*sample[1:], sample[0]):
                return batch.transpose(0, 3, 1, 2), "channels last"
            if batch.shape[1:] == sample[1:] and sample[0] == 1:
                return batch[:, np.newaxis], "grey images without a channel axis"
    lacks_batch = array.shape == sample
    raise Error(
        f"{source} is {times(array.shape) or 'a single number'}, "
        f"but `{layer.name}` takes N×{times(sample)}",
        notes=[f"N×{times((*sample[1:], sample[0]))}, with the channels last, would do too"]
        * has_channels,
        help="for one sample, add the batch axis: x[None]" if lacks_batch else None,
    )


def real_numbers(values: ArrayLike, source: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError) as error:
        raise Error(f"{source} is not an array of numbers", notes=[str(error)]) from None
    if array.dtype.kind not in "fiub":
        raise Error(f"{source} holds {array.dtype} values, and not real numbers")
    return array
