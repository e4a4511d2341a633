"""A checkpoint's tensors under the names, and in the layouts, of the imported source."""

from collections.abc import Collection, Mapping

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted, listed
from dlfc.compiler.importer.huggingface.names import Names, Stored
from dlfc.compiler.ir import Shape
from dlfc.compiler.ir.program import Program
from dlfc.runtime.data.notes import note
from dlfc.runtime.weights.shards import Tensors


def renamed(stored: Tensors, names: Names, program: Program) -> Tensors:
    """Shapes that do not fit are left for `load_weights`, since `--reset` may excuse them."""
    actual = _by_standard_name(stored, names)
    _merge_ties(stored, names.tied, actual)
    places = {name: names.stored(name) for name in program.weights}
    wanted = {place.name for place in places.values()}
    _check_surplus(stored, {n: actual[n] for n in actual if n not in wanted}, wanted, names)
    shapes = {
        name: _shape(stored.shapes[actual[place.name]], place, program.weights[name].shape)
        for name, place in places.items()
        if place.name in actual
    }

    def read(name: str) -> np.ndarray:
        place = places[name]
        array = stored.read(actual[place.name])
        array = array.T if place.transposed else array
        if place.third is not None:
            array = np.split(array, 3)[place.third].copy()  # a view would keep all three alive
        return array.reshape(shapes[name])

    known_as = {name: actual.get(place.name, place.name) for name, place in places.items()}
    return Tensors(stored.source, shapes, read, known_as)


def _by_standard_name(stored: Tensors, names: Names) -> dict[str, str]:
    found: dict[str, str] = {}
    for name in stored.shapes:
        if (other := found.setdefault(names.standard(name), name)) != name:
            raise Error(f"{stored.source} has both `{other}` and `{name}`, which are one weight")
    return found


def _merge_ties(stored: Tensors, tied: Mapping[str, str], actual: dict[str, str]) -> None:
    """A shared tensor may be stored under either name, or under both if they are equal."""
    for copy, original in tied.items():
        if name := actual.pop(copy, None):
            kept = actual.setdefault(original, name)
            if kept != name and not np.array_equal(stored.read(name), stored.read(kept)):
                raise Error(
                    f"`{name}` and `{kept}` differ in {stored.source}, but its config ties them",
                    help="set `tie_word_embeddings` to false",
                )


def _check_surplus(
    stored: Tensors, surplus: Mapping[str, str], wanted: Collection[str], names: Names
) -> None:
    """The head of another task does no harm. A tensor among our own means a wrong config."""
    left = {name: actual for name, actual in surplus.items() if not names.is_unused(name)}
    parts = {name.partition(".")[0] for name in wanted}
    if within := [f"`{left[name]}`" for name in left if name.partition(".")[0] in parts]:
        raise Error(
            f"{stored.source} has {counted(len(within), 'tensor')} that its network does not use: "
            f"{listed(within, most=4)}",
            help="the config, or a -D, does not fit these weights",
        )
    if left:
        note(f"the class has no use for {listed(left.values(), most=4)} in {stored.source}")


def _shape(shape: Shape, place: Stored, wanted: Shape) -> Shape:
    shape = shape[::-1] if place.transposed else shape
    if place.third is not None and shape:
        # One that cannot be cut in three keeps an axis too many, and so is reported as misshapen.
        return (1, *shape) if shape[0] % 3 else (shape[0] // 3, *shape[1:])
    while len(shape) > len(wanted) and shape[0] == 1:  # ViT's tables have an axis for the batch
        shape = shape[1:]
    return shape
