"""Checking the arrays that a Python caller passes against the network's inputs."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted, listed, times
from dlfc.compiler.ir.program import Layer, Program
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.data.labels import quoted

Feed = ArrayLike | Mapping[str, ArrayLike]


def checked_feeds(program: Program, given: Feed) -> dict[str, np.ndarray]:
    """Each input as N × its shape. Nothing is copied, and any real number type will do."""
    if not isinstance(given, Mapping):
        if len(program.inputs) > 1:
            raise Error(
                f"{program.name} has the inputs {quoted(program.inputs)}",
                help="pass a dict of arrays, by name",
            )
        given = dict.fromkeys(program.inputs, given)
    keys = program.input_keys(given)
    if set(given) != set(keys.values()):
        found = quoted(given) or "none"
        raise Error(f"{program.name} takes {quoted(program.inputs)}, but the arrays are {found}")
    arrays = {name: _checked(layer, given[keys[name]]) for name, layer in program.inputs.items()}
    if len(set(map(len, arrays.values()))) > 1:
        sizes = listed(f"`{name}` has {len(array)}" for name, array in arrays.items())
        raise Error(f"every input needs the same number of samples, but {sizes}")
    return arrays


def checked_split(program: Program, x: Feed, labels: ArrayLike | None) -> Split:
    targets = None if labels is None else np.atleast_1d(real_numbers(labels, "`labels`"))
    split = Split.of(checked_feeds(program, x), targets)
    if not len(split):
        raise Error("there are no samples")
    if targets is not None and len(targets) != len(split):
        raise Error(
            f"there are {counted(len(split), 'sample')} but {counted(len(targets), 'label')}"
        )
    if targets is not None and not targets.size:
        raise Error("`labels` holds no values")
    if targets is not None and not np.isfinite(targets).all():
        raise Error("`labels` holds NaN or infinite values")
    return split


def _checked(layer: Layer, values: ArrayLike) -> np.ndarray:
    array, sample, is_image = real_numbers(values, "the array"), layer.shape, layer.kind == "image"
    if result := as_batch([array], layer, is_image):
        return result[0]
    channels_last = f"N×{times((*sample[1:], sample[0]))}, with the channels last, would do too"
    raise Error(
        f"the array is {times(array.shape) or 'a single number'}, "
        f"but `{layer.name}` takes N×{times(sample)}",
        notes=[channels_last] if is_image else [],
        help="for one sample, add the batch axis: x[None]" if array.shape == sample else None,
    )


def as_batch(
    readings: Sequence[np.ndarray], layer: Layer, has_channels: bool
) -> tuple[np.ndarray, str] | None:
    """The first reading that is N × the input's shape, with what was done to make it so."""
    sample = layer.shape
    for batch in readings:
        if batch.shape[1:] == sample:
            return batch, ""
    for batch in readings if has_channels else ():
        if batch.shape[1:] == (*sample[1:], sample[0]):
            return batch.transpose(0, 3, 1, 2), "channels last"
        if batch.shape[1:] == sample[1:] and sample[0] == 1:
            return batch[:, np.newaxis], "grey images without a channel axis"
    return None


def real_numbers(values: ArrayLike, source: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError) as error:
        raise Error(f"{source} is not an array of numbers", notes=[str(error)]) from None
    if array.dtype.kind not in "fiub":
        raise Error(f"{source} holds {array.dtype} values, and not real numbers")
    return array
