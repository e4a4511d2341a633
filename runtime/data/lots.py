"""A random number for each sample that depends on that sample alone.

The test split is chosen by these. Were it chosen by position, removing one file after training
would move every later sample, and `eval` would score the network on images that it had learned.
"""

import os
from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b
from pathlib import PurePath

import numpy as np

from dlfc.runtime.data.dataset import Split
from dlfc.runtime.data.labels import class_name
from dlfc.runtime.data.photos import Photos


def lots_of(split: Split) -> np.ndarray:
    """Equal samples draw different lots, or a table of few distinct rows would lose some kinds."""
    seen: Counter[bytes] = Counter()
    lots = bytearray()
    for identity in _identities(split):
        digest = blake2b(identity, digest_size=8).digest()
        lots += blake2b(b"%b%d" % (digest, seen[digest]), digest_size=8).digest()
        seen[digest] += 1
    return np.frombuffer(lots, ">u8")


def _identities(split: Split) -> Iterator[bytes]:
    """A photo's path within the data, or else the sample's values."""
    first = next(iter(split.inputs.values()))
    if isinstance(first, Photos):
        root = len(PurePath(os.path.commonpath(first.paths)).parts)
        names = (class_name("/".join(PurePath(path).parts[root:])) for path in first.paths)
        return (name.encode(errors="replace") for name in names)
    rows = zip(*map(np.asarray, split.inputs.values()), strict=True)
    return (b"".join(np.asarray(part, "<f4").tobytes() for part in row) for row in rows)
