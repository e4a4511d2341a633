"""Photos that are decoded only when a batch needs them."""

import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from math import ceil, prod
from pathlib import Path

import numpy as np

from dlfc.compiler.base.files import file_errors
from dlfc.compiler.ir import Shape
from dlfc.runtime.inputs.photo_pixels import fitted_pixels, natural_shape

CACHE_BYTES = 512 * 2**20  # photos that fit in this, all together, are decoded only once
DECODERS = min(4, os.cpu_count() or 1)
THREADED_FILE_BYTES = 16 * 2**10  # smaller files spend their time in Python, where threads queue
EXAMINED_PHOTOS = 8


class Photos:
    """`Samples` of bytes, each fitted to `shape` (C×H×W): by default, that of the first photo."""

    def __init__(
        self,
        paths: Sequence[str],
        shape: Shape | None = None,
        as_input: Callable[[np.ndarray], np.ndarray] | None = None,  # for what is no `image`
    ) -> None:
        self.paths = paths
        self.shape = shape or natural_shape(Path(paths[0]))
        self._as_input = as_input
        self._is_kept = np.zeros(len(paths), bool)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray:
        if len(self) * prod(self.shape) > CACHE_BYTES:
            batch = self._decoded(rows)
        else:
            new = np.unique(rows[~self._is_kept[rows]])
            self._kept[new] = self._decoded(new)
            self._is_kept[new] = True
            batch = self._kept[rows]
        return np.array([*map(self._as_input, batch)]) if self._as_input else batch

    @cached_property
    def _kept(self) -> np.ndarray:
        return np.empty((len(self), *self.shape), np.uint8)

    @cached_property
    def _is_worth_threads(self) -> bool:
        with file_errors("read", self.paths[0]):
            return Path(self.paths[0]).stat().st_size >= THREADED_FILE_BYTES

    def _decoded(self, rows: np.ndarray) -> np.ndarray:
        batch = np.empty((len(rows), *self.shape), np.uint8)

        def decode(place: int) -> None:
            batch[place] = fitted_pixels(Path(self.paths[rows[place]]), self.shape)[0]

        threads = DECODERS if self._is_worth_threads else 1
        # Each decoding swaps the process's warning filters, and threads restore them out of order.
        with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(threads) as pool:
            list(pool.map(decode, range(len(rows))))
        return batch

    def example_of_fitting(self) -> str | None:
        """What is done to one of a few photos from across the folder, if anything is."""
        for path in self.paths[:: ceil(len(self) / EXAMINED_PHOTOS)]:
            if changes := fitted_pixels(Path(path), self.shape)[1]:
                return f"{path}: {', '.join(changes)}"
        return None
