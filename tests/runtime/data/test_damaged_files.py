"""Whatever is done to a file, its reader gives data or a `dlfc.Error`."""

import io
import random
import tarfile
from contextlib import suppress

import numpy as np
import pytest

import dlfc
from dlfc.runtime.data.dataset import ReadOptions
from dlfc.runtime.data.named import read_data
from dlfc.runtime.data.prices.charts import charts_of
from dlfc.runtime.data.prices.reading import read_prices

PRICES = "Date,Open,High,Low,Close,Volume\n" + "".join(
    f"2024-01-{day:02},{day}.5,{day + 2},{day},{day + 1},{100 * day}\n" for day in range(1, 25)
)


def archive():
    content = io.BytesIO()
    np.savez(content, x=np.ones((6, 2)), y=np.arange(6) % 2, classes=["a", "b"])
    return content.getvalue()


READERS = {
    "prices.csv": (PRICES.encode(), lambda path: charts_of(read_prices(path, str), 5, 5, str)),
    "table.csv": (
        PRICES.encode(),
        lambda path: read_data(str(path), ReadOptions(ignore=("Date",))),
    ),
    "data.npz": (archive(), lambda path: read_data(str(path), ReadOptions())),
}


@pytest.mark.parametrize("name", READERS)
def test_changed_bytes(tmp_path, name):
    (content, read), path, choices = READERS[name], tmp_path / name, random.Random(0)
    path.write_bytes(content)
    assert read(path)
    for _ in range(150):
        changed = bytearray(content)
        for place in choices.sample(range(len(content)), 2):
            changed[place] = choices.choice(b'\0\xff\n",;-.e09')
        path.write_bytes(changed)
        with suppress(dlfc.Error):
            read(path)


@pytest.mark.parametrize(("size", "kind"), [(-512, b"0"), (-(2**80), b"0"), (2**80, b"x")])
def test_a_member_of_an_absurd_size(tmp_path, size, kind):
    member = tarfile.TarInfo("data_batch_1.bin")
    member.size, member.type = size, kind
    (tmp_path / "set.tar").write_bytes(member.tobuf(tarfile.GNU_FORMAT) + bytes(1024))
    with pytest.raises(dlfc.Error, match="damaged"):
        read_data(str(tmp_path / "set.tar"), ReadOptions())


def test_labels_that_are_not_unicode(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.ones((2, 2)), y=np.array([97, 0x110000], "u4").view("U1"))
    with pytest.raises(dlfc.Error, match="not Unicode"):
        read_data(str(tmp_path / "a.npz"), ReadOptions())
