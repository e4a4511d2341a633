"""Giving a source's samples the shapes of a network's inputs."""

from dataclasses import replace
from functools import cache
from math import prod
from pathlib import Path

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted, times
from dlfc.compiler.ir import Shape
from dlfc.compiler.ir.program import Layer, Program
from dlfc.runtime.data.dataset import Samples, Split
from dlfc.runtime.data.feeds import as_batch
from dlfc.runtime.data.labels import quoted
from dlfc.runtime.data.notes import Tell
from dlfc.runtime.data.photos import Photos
from dlfc.runtime.data.source import SAMPLES, Source
from dlfc.runtime.inputs.arrays import tell_if_unscaled
from dlfc.runtime.inputs.photo_pixels import MODES
from dlfc.runtime.inputs.photos import photo_form, takes_photos
from dlfc.runtime.inputs.tables import check_takes_rows


def fitted(
    name: str, source: Source, program: Program, tell: Tell, pixels: str | None = None
) -> Source:
    if pixels and not any(isinstance(each, Photos) for each in source.train.inputs.values()):
        raise Error(f"--pixels is for a folder of images, which {name} is not", help="omit it")
    layers = _layers_by_key(name, source, program)
    tell = cache(tell)  # the test split would only repeat the training split's notes

    def fit(split: Split) -> Split:
        is_test = split is not source.train
        inputs: dict[str, Samples] = {}
        for key, layer in layers.items():
            samples = split.inputs[key]
            place = name if len(layers) == 1 else f"`{key}` in {name}"
            if isinstance(samples, Photos):
                inputs[layer.name] = photos = _fitted_photos(samples, layer, place, tell, pixels)
                if not is_test and (example := photos.example_of_fitting()):
                    tell(f"each photo is fitted to {times(photos.shape)}, as is {example}")
                continue
            array = np.asarray(samples)
            batch = _fitted_array(array, layer, place, tell)
            if batch is None:
                place = f"the test split of {place}" if is_test else place
                raise _misfit(array.shape[1:], layer, place, source)
            inputs[layer.name] = batch
        return replace(split, inputs=inputs)

    return source.changed(fit)


def _layers_by_key(name: str, source: Source, program: Program) -> dict[str, Layer]:
    if len(program.inputs) == 1:
        return {SAMPLES: next(iter(program.inputs.values()))}
    if set(program.inputs) != set(source.train.inputs):
        raise Error(
            f"{program.name} has the inputs {quoted(program.inputs)}, but {name} has data for one",
            help="give an .npz file with an array for each input, by name, and `y`",
        )
    return dict(program.inputs)


def _fitted_array(array: np.ndarray, layer: Layer, source: str, tell: Tell) -> np.ndarray | None:
    result = _with_channels_first(array, layer) or _reshaped(array, layer, source)
    if result is None:
        return None
    batch, how = result
    if how:
        tell(f"{source} is {times(('N', *array.shape[1:]))}: read as {how}")
    tell_if_unscaled(layer, batch, source, tell)
    return batch


def _with_channels_first(array: np.ndarray, layer: Layer) -> tuple[np.ndarray, str] | None:
    try:
        batch, how = as_batch(layer, array, from_file=True)
    except Error:
        return None
    return (batch, how) if len(batch) == len(array) else None  # or it took all for one sample


def _reshaped(array: np.ndarray, layer: Layer, source: str) -> tuple[np.ndarray, str] | None:
    """The same values in the same order, where only one reading makes sense."""
    sample = array.shape[1:]
    if prod(sample) != prod(layer.shape):
        return None
    if [size for size in sample if size > 1] == [size for size in layer.shape if size > 1]:
        how = times(("N", *layer.shape))
    elif len(layer.shape) == 1:
        how = f"flat rows of {layer.shape[0]:,} values, in the order that they are stored"
    elif len(sample) == 1:
        check_takes_rows(layer, source)
        kind = f"grey {times(layer.shape[1:])} images" if layer.kind == "image" else None
        how = f"{kind or times(('N', *layer.shape))}, row by row"
    else:
        return None
    return array.reshape(len(array), *layer.shape), how


def _fitted_photos(
    photos: Photos, layer: Layer, source: str, tell: Tell, pixels: str | None
) -> Photos:
    if takes_photos(layer) and not pixels:
        return Photos(photos.paths, layer.shape)
    if pixels or len(layer.shape) == 3:
        return Photos(photos.paths, *photo_form(layer, Path(photos.paths[0]), pixels))
    for channels in (1, 3):
        shape = (channels, *photos.shape[1:])
        if layer.shape == (prod(shape),):
            tell(f"{source}: its {times(shape)} images are read as flat rows")
            return Photos(photos.paths, shape, np.ravel)
    raise Error(
        f"{source} holds photos, the first of them {times(photos.shape)}, "
        f"but the input `{layer.name}` is {layer.call}",
        layer.span,
        help=f"write `{_input_line(photos.shape)}`, or any other size: photos are resized",
    )


def _misfit(sample: Shape, layer: Layer, place: str, source: Source) -> Error:
    found = f"samples of {times(sample)}" if sample[1:] else f"rows of {_values(sample)}"
    wanted = times(layer.shape) if layer.shape[1:] else _values(layer.shape)
    if len(sample) < 2 <= len(layer.shape):
        wanted += f", which is {_values(layer.shape)}"
    line = f"write `{_input_line(sample)}`"
    return Error(
        f"{place} has {found}, but `{layer.name}` takes {wanted}",
        layer.span,
        notes=[f"the values are {quoted(source.columns)}"]
        if source.columns and not source.advice
        else [],
        help=f"{line}, or {source.advice}" if source.advice else line,
    )


def _values(shape: Shape) -> str:
    return counted(prod(shape), "value")


def _input_line(sample: Shape) -> str:
    """The declaration that would take such samples."""
    if len(sample) < 2:
        return f"input vector({prod(sample)})"
    if len(sample) == 2:
        sample = (1, *sample)
    elif sample[0] not in MODES and sample[2:] in [(channels,) for channels in MODES]:
        sample = (sample[2], *sample[:2])
    if len(sample) > 3 or sample[0] not in MODES:
        return f"input tensor({', '.join(map(str, sample))})"
    channels, height, width = sample
    return f"input image({height}, {width}, { {1: 'gray', 3: 'rgb'}.get(channels, channels) })"
