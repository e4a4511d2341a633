"""Named sets, downloads, and the binary formats that they come in."""

import gzip
import hashlib
import io
import struct
import subprocess
import sys
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits, load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import dlfc
from dlfc.runtime.data import downloads, load_dataset
from dlfc.runtime.data.dataset import ReadOptions
from dlfc.runtime.data.downloads import Download, Installed
from dlfc.runtime.data.named import DOWNLOADS, read_data
from support.networks import network

DEBIAN = Path("/usr/share/datasets/fashion-mnist")
GREY, CIFAR = "input image(2, 3, gray)", "input image(32, 32, rgb)"
IMAGES = struct.pack(">4I", 2051, 5, 2, 3) + bytes(range(30))
LABELS = struct.pack(">2I", 2049, 5) + bytes([3, 1, 4, 1, 5])


def load(source, body, **options):
    notes = []
    data = load_dataset(str(source), network(body).program, tell=notes.append, **options)
    return data, " ".join(notes)


def samples(split):
    return split.arrays()["input"]


@pytest.fixture(scope="module")
def loopback():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.asked.append(self.path)
            content = self.server.files.get(self.path[1:])
            fault = self.server.faults.pop(0) if self.server.faults else None
            if content is None or isinstance(fault, int):
                self.send_error(fault or 404)
                return
            if fault == "silence":
                self.rfile.read(1)  # until the client gives up
            if fault in ("silence", "no answer"):
                return
            self.send_response(200)
            self.send_header("Content-Length", len(content) + self.server.withheld)
            self.end_headers()
            self.wfile.write(content[:9] if fault == "cut short" else content)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def server(loopback, tmp_path, monkeypatch):
    """Every address leads here, so that no test can reach the real hosts."""
    loopback.files, loopback.asked, loopback.withheld = {}, [], 0
    loopback.faults, loopback.pauses = [], []
    monkeypatch.setattr(downloads, "sleep", loopback.pauses.append)
    address = f"http://127.0.0.1:{loopback.server_port}/"
    for name, download in DOWNLOADS.items():
        monkeypatch.setitem(DOWNLOADS, name, replace(download, address=address))
    monkeypatch.setenv("DLFC_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    return loopback


def publish(server, name, files, installed=None):
    server.files.update(files)
    sums = {file: f"sha256:{hashlib.sha256(data).hexdigest()}" for file, data in files.items()}
    DOWNLOADS[name] = Download(DOWNLOADS[name].address, sums, installed)


def write(folder, files):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        Path(folder, name).write_bytes(content)
    return folder


def idx_files(half="train"):
    return {f"{half}-images-idx3-ubyte": IMAGES, f"{half}-labels-idx1-ubyte": LABELS}


def gzipped(files):
    return {f"{name}.gz": gzip.compress(content) for name, content in files.items()}


def records(*labels):
    """Each image's planes are 10, 20 and 30, but for the second pixel of its first row."""
    return b"".join(
        bytes([label, 10, 99, *[10] * 1022, *[20] * 1024, *[30] * 1024]) for label in labels
    )


def tar(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


def keras_file():
    content = io.BytesIO()
    x = np.arange(30, dtype=np.uint8).reshape(5, 2, 3)
    np.savez(content, x_train=x[:3], y_train=[5, 0, 4], x_test=x[3:], y_test=[7, 2])
    return content.getvalue()


def test_importing_the_types_is_light():
    code = "import sys, dlfc.runtime.data; print({'PIL', 'pooch', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_digits():
    data, said = load("digits", "input image(8, 8, gray)")
    original = load_digits()
    assert (len(data.train), len(data.test), data.held_out, said) == (1438, 359, True, "")
    assert samples(data.test).dtype == np.uint8
    assert np.allclose(
        samples(data.test)[:, 0] / 255 * 16, original.images[data.test.rows], atol=0.04
    )
    assert np.array_equal(data.test.targets, original.target[data.test.rows])
    assert sorted([*data.train.rows, *data.test.rows]) == list(range(1797))
    assert np.abs(np.bincount(data.test.targets) - np.bincount(original.target) / 5).max() < 1
    flat, said = load("digits", "input vector(64)")
    assert np.array_equal(samples(flat.test), samples(data.test).reshape(-1, 64))
    assert "flat rows" in said


def test_iris():
    data, _ = load("iris", "input vector(4)")
    assert data.classes == ("setosa", "versicolor", "virginica")
    assert data.columns[0] == "sepal length (cm)"
    assert np.bincount(data.test.targets).tolist() == [10, 10, 10]
    assert np.allclose(samples(data.train), load_iris().data[data.train.rows])


def test_xor():
    data, _ = load("xor", "input vector(2)")
    for split in (data.train, data.test):
        assert samples(split).tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
        assert split.targets.tolist() == [0, 1, 1, 0]


def test_spirals_can_be_separated_but_not_by_a_line():
    data, _ = load("spirals", "input vector(2)")
    train, test = ((samples(split), split.targets) for split in (data.train, data.test))
    assert KNeighborsClassifier().fit(*train).score(*test) > 0.98
    assert LogisticRegression().fit(*train).score(*test) < 0.75
    assert 1 < np.abs(train[0]).max() < 3
    assert not np.isin(test[0], train[0]).any()
    assert np.array_equal(samples(load("spirals", "input vector(2)")[0].test), test[0])


def test_a_source_can_be_read_without_a_network():
    assert read_data("digits", ReadOptions()).train.inputs["x"].shape == (1797, 1, 8, 8)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("digits", r"(?s)1×8×8, but `input` takes 1×2×3.*`input image\(8, 8, gray\)`"),
        ("iris", r"(?s)rows of 4 values.*petal width.*`input vector\(4\)`"),
        ("cifar-10", "did you mean `cifar10`"),
        ("flowres.csv", "did you mean `flowers.csv`"),
        ("", "neither a named data set"),
        ("notes.pdf", "not a kind of data"),
        ("MNIST", "did you mean `MNIST.raw`"),
        ("MNIST/raw/train-images-idx3-ubyte", "give its folder"),
    ],
)
def test_sources_that_cannot_be_used(source, words):
    write(".", {"flowers.csv": b"", "notes.pdf": b""})
    write("MNIST/raw", idx_files())
    with pytest.raises(dlfc.Error, match=words):
        load(source, GREY)


def test_only_tables_have_columns():
    with pytest.raises(dlfc.Error, match="--target names a column of a table"):
        load("iris", "input vector(4)", target=["species"])


def test_a_folder_with_a_sets_name():
    write("digits", {"weights.safetensors": b""})
    Image.new("L", (3, 2)).save("digits/loss.png")
    data, said = load("digits", "input image(8, 8, gray)")
    assert (len(data.train), "write ./digits" in said) == (1438, True)
    data, said = load(write("digits", idx_files()), GREY)
    assert (len(data.train), "not the named set" in said) == (4, True)


def test_idx_files():
    data, _ = load(write("set", idx_files() | gzipped(idx_files("t10k"))), GREY)
    for split in (data.train, data.test):
        assert samples(split)[1].tolist() == [[[6, 7, 8], [9, 10, 11]]]
        assert split.targets.tolist() == [3, 1, 4, 1, 5]
    assert (data.classes, data.held_out) == (None, False)


@pytest.mark.parametrize("half", ["train", "t10k", "emnist-letters-test"])
def test_half_of_an_idx_set(half):
    data, _ = load(write("set", idx_files(half)), GREY)
    assert (len(data.train), len(data.test), data.held_out) == (4, 1, True)


@pytest.mark.parametrize(
    ("images", "words"),
    [
        (IMAGES[:-1], "claims 5×2×3 values, but it holds fewer"),
        (IMAGES + b"\0", "but it holds more"),
        (gzip.compress(IMAGES)[:-9], "truncated or damaged"),
        (gzip.compress(struct.pack(">4I", 2051, *[2**32 - 1] * 3)), "claims 4294967295×"),
        (struct.pack(">4I", 2051, 0, 2, 3), "holds no images"),
        (struct.pack(">4I", 2051, 1, 2, 3) + bytes(6), "has 1 image, but .* has 5 labels"),
        (b"<html>Forbidden</html>", "not an IDX file of images"),
        (b"", "not an IDX file of images"),
    ],
    ids=range(8),
)
def test_damaged_idx_files(images, words):
    with pytest.raises(dlfc.Error, match=words):
        load(write("set", idx_files() | {"train-images-idx3-ubyte": images}), GREY)


def test_idx_files_that_do_not_make_one_set():
    with pytest.raises(dlfc.Error, match="no IDX file of labels"):
        load(write("set", {"train-images-idx3-ubyte": IMAGES}), GREY)
    with pytest.raises(dlfc.Error, match="several sets"):
        load(write("set", idx_files("letters-train")), GREY)


@pytest.mark.skipif(not DEBIAN.is_dir(), reason="Debian's dataset-fashion-mnist is not installed")
@pytest.mark.parametrize("source", ["fashion-mnist", DEBIAN])
def test_debians_fashion_mnist(source, server):
    data, said = load(source, "input image(28, 28, gray)")
    assert np.bincount(data.train.targets).tolist() == [6000] * 10
    assert np.bincount(data.test.targets).tolist() == [1000] * 10
    assert [data.classes[label] for label in data.train.targets[:2]] == [
        "Ankle boot",
        "T-shirt/top",
    ]
    assert data.train.inputs["input"].mean() / 255 == pytest.approx(0.2860, abs=1e-4)
    assert (server.asked, said) == ([], "")


def test_cifar_binaries():
    files = {f"data_batch_{n}.bin": records(n, 9) for n in (1, 2)} | {"test_batch.bin": records(3)}
    data, said = load(write("set", files), CIFAR)
    assert data.train.targets.tolist() == [1, 9, 2, 9]
    assert data.classes[data.test.targets[0]] == "cat"
    assert samples(data.test)[0, :, 0, :2].tolist() == [[10, 99], [20, 20], [30, 30]]
    assert "without data_batch_3.bin" in said
    write("set", {"batches.meta.txt": "\r\n".join("abcdefghié\n").encode("utf-8-sig")})
    assert load("set", CIFAR)[0].classes == tuple("abcdefghié")
    assert load("set/data_batch_1.bin", CIFAR)[0].held_out


def test_a_cifar_archive_is_never_extracted(tmp_path):
    write("in", {"c.tar.gz": tar({"../test_batch.bin": records(0, 1, 2, 3, 4), "../x": b"x"})})
    data, _ = load("in/c.tar.gz", CIFAR)
    assert (len(data.train), len(data.test)) == (4, 1)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["c.tar.gz", "in"]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("test_batch.bin", records(1, 2)[:-1], "not whole records of 3,073"),
        ("test_batch.bin", records(1, 10), "has the label 10"),
        ("c.tar.gz", tar({"test_batch.bin": records(1, 2)})[:-5], "truncated"),
        ("c.tar.gz", b"<html>", "truncated or damaged"),
        ("c.tar.gz", tar({"cifar-10-batches-py/data_batch_1": b""}), "binary version"),
    ],
    ids=range(5),
)
def test_damaged_cifar_files(name, content, words):
    write(".", {name: content})
    with pytest.raises(dlfc.Error, match=words):
        load(name, CIFAR)


def test_a_set_is_downloaded_once(server, capfd):
    publish(server, "mnist", {"mnist.npz": keras_file()})
    data, said = load("mnist", GREY)
    assert (data.test.targets.tolist(), data.classes) == ([7, 2], tuple("0123456789"))
    assert "downloading http://127.0.0.1" in said
    assert (load("mnist", GREY)[1], server.asked) == ("", ["/mnist.npz"])
    write("cache/mnist", {"mnist.npz": b"damaged since"})
    assert "does not have the right checksum" in load("mnist", GREY)[1]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("fault", [500, 503, 429, "no answer", "cut short", "silence"])
def test_a_download_is_tried_again(server, monkeypatch, fault):
    if fault == "silence":
        monkeypatch.setattr(downloads, "PATIENCE_SECONDS", 1)
    publish(server, "mnist", {"mnist.npz": keras_file()})
    server.faults = [fault]
    data, said = load("mnist", GREY)
    assert (len(data.train), len(server.asked), said.count("trying again")) == (3, 2, 1)
    assert list(Path("cache/mnist").iterdir()) == [Path("cache/mnist/mnist.npz")]


@pytest.mark.parametrize(("status", "pauses"), [(404, []), (403, []), (503, [1, 2, 4])])
def test_a_download_is_not_tried_in_vain(server, status, pauses):
    publish(server, "mnist", {"mnist.npz": keras_file()})
    server.faults = [status] * 9
    with pytest.raises(dlfc.Error, match=f"(?s)cannot download.*{status}"):
        load("mnist", GREY)
    assert (server.pauses, len(server.asked)) == (pauses, len(pauses) + 1)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_gets_a_progress_bar(server, monkeypatch, capsys, is_terminal):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")  # as many CI services set it for their logs
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    publish(server, "mnist", {"mnist.npz": keras_file()})
    load("mnist", GREY)
    out, shown = capsys.readouterr()
    assert out == ""
    assert ("mnist.npz" in shown and "100%" in shown) if is_terminal else shown == ""


def test_the_other_downloads(server):
    files = gzipped(idx_files() | idx_files("t10k"))
    damaged = {name: content[:-9] for name, content in files.items()}
    installed = Installed(Path(write("debian", damaged)), dict.fromkeys(files, "md5:0"))
    publish(server, "fashion-mnist", files, installed)
    assert load("fashion-mnist", GREY)[0].classes[9] == "Ankle boot"
    archive = tar({"c/data_batch_1.bin": records(1, 2), "c/test_batch.bin": records(8)})
    publish(server, "cifar10", {"cifar-10-binary.tar.gz": archive})
    assert load("cifar10", CIFAR)[0].test.targets.tolist() == [8]


@pytest.mark.parametrize(
    ("served", "withheld", "words"),
    [(None, 0, "cannot download"), (b"x", 0, "wrong checksum"), (b"x", 9, "cannot download")],
)
def test_a_failed_download_leaves_nothing_and_can_be_done_by_hand(server, served, withheld, words):
    content = keras_file()
    publish(server, "mnist", {"mnist.npz": content})
    server.files["mnist.npz"], server.withheld = served, withheld
    with pytest.raises(dlfc.Error, match=f"(?s){words}.*needed: .*mnist.npz.*put it in .*mnist"):
        load("mnist", GREY)
    assert list(Path("cache/mnist").iterdir()) == []
    write("cache/mnist", {"mnist.npz": content})
    assert len(load("mnist", GREY)[0].train) == 3
