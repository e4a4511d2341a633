"""The results of `dlfc run`, gathered batch by batch, to be shown and saved."""

import io
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import write_whole
from dlfc.compiler.base.notation import listed, times
from dlfc.compiler.ir.program import Layer
from dlfc.viz.reports.result_table import Result, results_csv
from dlfc.viz.reports.results import result_lines

SHOWN_WHEN_SAVING = 10  # samples


def check_format(output: Path, results: int) -> None:
    allowed = (".npz", ".csv") if results > 1 else (".npy", ".npz", ".csv")
    if output.suffix.lower() not in allowed:
        raise Error(
            f"cannot save {'several outputs' if results > 1 else 'results'} as {output}",
            help=f"give -o a file that ends in {listed(allowed, 'or')}",
        )


@dataclass
class Results:
    wanted: Mapping[str, Layer]
    classes: Mapping[str, Sequence[str]]  # for each result whose classes have names
    quantities: Mapping[str, Sequence[str]]  # for each that was trained on named columns
    top: int
    titled: bool  # whether each line says which result it is of
    saving: bool
    lines: list[str] = field(default_factory=list)
    _samples: list[str] = field(default_factory=list)
    _batches: list[Mapping[str, np.ndarray]] = field(default_factory=list)

    def add(self, samples: Sequence[str], batch: Mapping[str, np.ndarray]) -> None:
        shown = max(0, SHOWN_WHEN_SAVING - len(self._samples)) if self.saving else None
        for index, sample in enumerate(samples[:shown]):
            self.lines += self._lines(sample, index, batch)
        if self.saving:
            self._samples += samples
            self._batches.append(batch)

    def _lines(self, sample: str, index: int, batch: Mapping[str, np.ndarray]) -> Iterator[str]:
        for name, layer in self.wanted.items():
            title = f"{sample} ({name})" if self.titled else sample
            values, classes = batch[name][index], self.classes.get(name)
            yield from result_lines(title, layer, values, classes, self.top)

    def save(self, path: Path) -> str:
        """Returns the shapes of what it saved."""
        arrays = {n: np.concatenate([batch[n] for batch in self._batches]) for n in self.wanted}
        as_bytes = {".npy": _npy, ".npz": _npz, ".csv": self._csv}[path.suffix.lower()]
        write_whole(path, as_bytes(arrays))
        return ", ".join(times(each.shape) for each in arrays.values())

    def _csv(self, arrays: Mapping[str, np.ndarray]) -> bytes:
        results = {
            name: Result(layer, arrays[name], self.classes.get(name), self.quantities.get(name))
            for name, layer in self.wanted.items()
        }
        return results_csv(self._samples, results).encode(errors="replace")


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
