"""`dlfc knn` and `dlfc cluster`, against scikit-learn and cases with one right answer."""

import csv
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn import metrics
from sklearn.datasets import load_iris
from sklearn.neighbors import KNeighborsClassifier

from dlfc.runtime.baselines import neighbours
from dlfc.runtime.baselines.features import OWN_VALUES
from dlfc.runtime.data.dataset import split_of
from support.command_line import dlfc_command
from support.networks import EXAMPLES


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def result(*arguments):
    return json.loads(dlfc_command(*arguments, "--format", "json").stdout)


def assignments(path):
    with Path(path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("k", "offset"), [(1, 0), (5, 0), (31, 1e4)])
def test_knn_agrees_with_scikit_learn_across_blocks(monkeypatch, k, offset):
    monkeypatch.setattr(neighbours, "BLOCK_VALUES", 4_000)
    random = np.random.default_rng(k)
    x, y = np.float32(random.normal(size=(1200, 7)) + offset), random.choice([3, 8], 1200)
    np.savez("data.npz", x_train=x[:1000], y_train=y[:1000], x_test=x[1000:], y_test=y[1000:])
    peer = KNeighborsClassifier(k, algorithm="kd_tree").fit(x[:1000], y[:1000])
    expected = metrics.confusion_matrix(y[1000:], peer.predict(x[1000:]))
    assert result("knn", "data.npz", "-k", k)["confusion"] == expected.tolist()


def test_knn_needs_no_more_memory_for_more_samples():
    random, peaks = np.random.default_rng(0), []
    for count in (10_000, 50_000):
        known, unknown = (split_of(random.random((n, 8)), np.zeros(n, int)) for n in (count, 1000))
        tracemalloc.start()
        neighbours.score_neighbours(OWN_VALUES, known, unknown, 5)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_the_irises_cluster_as_published():
    found = result("cluster", "iris", "-k", 3)
    assert [cluster["size"] for cluster in found["clusters"]] == [62, 50, 38]
    assert found["purity"] == pytest.approx(134 / 150)
    numbers = [int(row["cluster"]) for row in assignments("out/iris-clusters.csv")]
    x, y = load_iris(return_X_y=True)
    assert found["silhouette"] == pytest.approx(metrics.silhouette_score(x, numbers), abs=1e-5)
    information = metrics.adjusted_mutual_info_score(y, numbers)
    assert found["adjusted_mutual_information"] == pytest.approx(information)


def test_a_folder_of_unlabelled_photos():
    Path("=photos").mkdir()
    Image.new("L", (300, 200), 76).save("=photos/0.png")  # as bright as red, and first
    for number, colour in enumerate(["red", "blue"] * 4, start=1):
        Image.new("RGB", (100 + number, 90), colour).save(f"=photos/{number}.JPG")
    found = result("cluster", "=photos", "-k", 3, "-o", "groups.csv")
    rows = assignments("groups.csv")
    assert found["purity"] is None
    assert rows[1]["sample"] == f"'{Path('=photos/1.JPG')}"
    assert [len({row["cluster"] for row in some}) for some in (rows[1::2], rows[2::2], rows)] == [
        1,
        1,
        3,
    ]
    assert Path("groups-sheet.png").exists()


def test_trained_features_cluster_better_than_pixels():
    net = ("--net", EXAMPLES / "digits.dl", "--weights", "net.safetensors")
    dlfc_command("train", net[1], "--data", "digits", "--lr", 0.01, "-o", net[3])
    pixels, features = (result("cluster", "digits", "-k", 10, *more) for more in ((), net))
    assert features["purity"] > pixels["purity"]
    assert result("knn", "digits", *net, "--layer", "hidden.0")["accuracy"] > 0.95


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("knn", "xor", "-k", 5), "only 4 training samples"),
        (("cluster", "xor", "-k", 5), "only 4 samples"),
        (("knn", "values.npz"), "no classes"),
        (("cluster", "values.npz", "-k", 2), "only 1 of the samples differ"),
        (("knn", "iris", "--net", EXAMPLES / "iris.dl", "--layer", "dens1"), "dense1"),
    ],
)
def test_mistakes(arguments, message):
    np.savez("values.npz", x=np.ones((9, 2)), y=np.linspace(0, 1, 9))
    assert message in dlfc_command(*arguments, status=1).stderr
