"""What a model gives for the samples of some files, gathered batch by batch."""

import io
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from dlfc.compiler.autodiff.objective import first_output
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import PathLike, write_whole
from dlfc.compiler.base.notation import counted, listed, times
from dlfc.compiler.ir.program import Layer, Program
from dlfc.runtime.weights.class_names import read_class_names
from dlfc.runtime.weights.record import Record
from dlfc.viz.reports.results import (
    OutputColumns,
    class_count,
    class_counts,
    result_lines,
    results_csv,
)

Names = Mapping[str, Sequence[str]]  # by result


class Predictions:
    """The outputs, or the result of one `layer`. `classes` is a file that names their classes."""

    def __init__(
        self, program: Program, record: Record, layer: str | None, classes: PathLike | None
    ) -> None:
        self.layers = {layer: program.result_named(layer)} if layer else program.outputs
        self.classes, self._quantities = _trained_names(program, self.layers, record)
        if classes:
            self.classes = _given_names(Path(classes), program, self.layers, record.loss)
        self.samples: list[str] = []
        self._titled = bool(layer) or len(self.layers) > 1  # then each line names its result
        self._batches: list[Mapping[str, np.ndarray]] = []

    def add(self, samples: Sequence[str], values: Mapping[str, np.ndarray]) -> None:
        self.samples += samples
        self._batches.append(values)

    def clear(self) -> None:
        self.samples, self._batches = [], []

    @property
    def values(self) -> dict[str, np.ndarray]:
        """Each result by name, with a row for each of `samples`."""
        return {n: np.concatenate([batch[n] for batch in self._batches]) for n in self.layers}

    def lines(self, top: int = 5, samples: int | None = None) -> Iterator[str]:
        """The `top` classes, or the values, of the first few `samples` or of all."""
        values = self.values
        for index, sample in enumerate(self.samples[:samples]):
            for name, layer in self.layers.items():
                title, classes = (
                    f"{sample} ({name})" if self._titled else sample,
                    self.classes.get(name),
                )
                yield from result_lines(title, layer, values[name][index], classes, top)

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def check_path(self, path: PathLike) -> None:
        several = len(self.layers) > 1
        allowed = (".npz", ".csv") if several else (".npy", ".npz", ".csv")
        if Path(path).suffix.lower() not in allowed:
            raise Error(
                f"cannot save {'several outputs' if several else 'results'} as {path}",
                help=f"give -o a file that ends in {listed(allowed, 'or')}",
            )

    def save(self, path: PathLike) -> None:
        """As .npy, as .npz, or as .csv with each sample's name and class."""
        self.check_path(path)
        as_bytes = {".npy": _npy, ".npz": _npz, ".csv": self._csv}[Path(path).suffix.lower()]
        write_whole(path, as_bytes(self.values))

    def _csv(self, arrays: Mapping[str, np.ndarray]) -> bytes:
        results = {
            n: OutputColumns(layer, arrays[n], self.classes.get(n), self._quantities.get(n))
            for n, layer in self.layers.items()
        }
        return results_csv(self.samples, results).encode(errors="replace")


def _npy(arrays: Mapping[str, np.ndarray]) -> bytes:
    content = io.BytesIO()
    np.save(content, next(iter(arrays.values())))
    return content.getvalue()


def _npz(arrays: Mapping[str, np.ndarray]) -> bytes:
    """Not by np.savez, which would take an output named `file` for its own argument."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
    return content.getvalue()


def _trained_names(
    program: Program, wanted: Mapping[str, Layer], record: Record
) -> tuple[Names, Names]:
    """The names of classes, and of target columns, for the one output that was trained."""
    trained = first_output(program)
    keys = [name for name, layer in wanted.items() if layer is trained]
    loss, targets = record.loss, record.targets or ()
    count = class_count(trained, loss)
    if record.classes and count == len(record.classes):
        return dict.fromkeys(keys, record.classes), {}
    quantities = dict.fromkeys(keys, targets) if trained.shape == (len(targets),) else {}
    yes_or_no = loss == "binary_cross_entropy" and trained.shape == (1,)
    if count and (loss == "cross_entropy" or yes_or_no):  # its labels were numbers
        return dict.fromkeys(keys, tuple(map(str, range(count)))), quantities
    return {}, quantities


def _given_names(
    path: Path, program: Program, wanted: Mapping[str, Layer], loss: str | None
) -> Names:
    """The names in a file, for each result that has as many classes."""
    names, counts = read_class_names(path), class_counts(program, wanted, loss)
    matching = {name: names for name, count in counts.items() if count == len(names)}
    if not matching:
        shapes = " and ".join(times(layer.shape) for layer in wanted.values())
        raise Error(f"{path} has {counted(len(names), 'class name')}, but the result is {shapes}")
    return matching
