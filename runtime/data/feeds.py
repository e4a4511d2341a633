"""Checking the arrays that a Python caller passes against the network's inputs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted, listed, shorten, times
from dlfc.compiler.ir.program import Layer, Program
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.data.labels import quoted
from dlfc.runtime.data.notes import Tell, note

Feed = ArrayLike | Mapping[str, ArrayLike]


def checked_feeds(
    program: Program, given: Feed, columns: Sequence[str] | None = None
) -> dict[str, np.ndarray]:
    """Each input as N × its shape. No array is copied, and any real number type will do.

    `columns` are those that the weights were trained on, which a DataFrame gives by name.
    """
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
    arrays = {
        name: _checked(layer, given[keys[name]], columns) for name, layer in program.inputs.items()
    }
    if len(set(map(len, arrays.values()))) > 1:
        sizes = listed(f"`{name}` has {len(array)}" for name, array in arrays.items())
        raise Error(f"every input needs the same number of samples, but {sizes}")
    return arrays


def checked_split(
    program: Program,
    x: Feed,
    labels: ArrayLike | None,
    columns: Sequence[str] | None = None,
    target_columns: Sequence[str] | None = None,
) -> Split:
    targets = (
        None if labels is None else np.atleast_1d(_as_array(labels, "`labels`", target_columns))
    )
    split = Split.of(checked_feeds(program, x, columns), targets)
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


def _checked(layer: Layer, values: ArrayLike, columns: Sequence[str] | None) -> np.ndarray:
    array = _as_array(values, "the array", columns)
    sample, is_image = layer.shape, layer.kind == "image"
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


def real_numbers(values: Any, source: str) -> np.ndarray:
    """A PyTorch tensor is known by what it can do, so that PyTorch need not be installed."""
    try:
        if hasattr(values, "detach"):  # NumPy has neither gradients nor bfloat16
            values = values.detach().cpu()
            values = values.float() if values.is_floating_point() else values
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise Error(f"{source} is not an array of numbers", notes=[str(error)]) from None
    if array.dtype.name == "bfloat16":
        return array.astype(np.float32)
    if array.dtype.kind not in "fiub":
        raise Error(f"{source} holds {array.dtype} values, and not real numbers")
    return array


def _as_array(values: Any, source: str, columns: Sequence[str] | None) -> np.ndarray:
    """A DataFrame or a Series is known by what it can do, so that pandas need not be installed."""
    if isinstance(values, np.ndarray) or not hasattr(values, "to_numpy"):
        return real_numbers(values, source)
    if not hasattr(values, "columns"):
        return _column_values(values, source)
    headings = list(values.columns)
    if len(set(headings)) < len(headings):
        raise Error("the DataFrame has several columns of one name", help="rename them")
    places = matching_columns(headings_of(values) or (), columns or (), "the DataFrame", note)
    chosen = headings if places is None else [headings[place] for place in places]
    arrays = [_column_values(values[name], f"the column `{name}`") for name in chosen]
    return np.column_stack(arrays) if arrays else np.empty((len(values), 0))


def _column_values(column: Any, source: str) -> np.ndarray:
    """Booleans, categories, nullable numbers and their gaps may all come as Python objects."""
    array = np.asarray(column.to_numpy())
    if array.dtype == object and all(isinstance(each, Real | np.bool_) for each in array):
        array = array.astype(float)
    if array.dtype.kind not in "fiub" or np.isnan(array).any():
        row, value = next(
            (row, each)
            for row, each in enumerate(array)
            if not isinstance(each, Real | np.bool_) or each != each
        )
        raise Error(
            f"{source} holds {shorten(repr(str(value)), 40)} at index {row}, which is not a number",
            help="fill in its gaps, encode its text as numbers, or leave it out",
        )
    return array


def headings_of(x: object) -> tuple[str, ...] | None:
    """A DataFrame's, unless its columns are only numbered."""
    headings = tuple(getattr(x, "columns", ()))
    return tuple(map(str, headings)) if headings != tuple(range(len(headings))) else None


def matching_columns(
    headings: Sequence[str], trained_on: Sequence[str], source: str, tell: Tell
) -> list[int] | None:
    """Where a table has each column that the weights were trained on. None means by position."""
    found, wanted = ([" ".join(x.casefold().split()) for x in xs] for xs in (headings, trained_on))
    if found == wanted or not found or not wanted:
        return None
    if not set(found) & set(wanted):
        tell(f"{source} has none of the headings {listed(trained_on)}, so it is read by position")
        return None
    counts, places = Counter(found), {name: place for place, name in enumerate(found)}
    for name, folded in zip(trained_on, wanted, strict=True):
        if counts[folded] != 1:
            raise Error(
                f"{source} has {'several columns' if counts[folded] else 'no column'} `{name}`, "
                "which the weights were trained on",
                help=f"name the columns {listed(trained_on)}, in any order",
            )
    return [places[name] for name in wanted]
