"""Results, clusters and tables as text."""

import csv
import io

import numpy as np
import pytest

from dlfc.viz.reports import clusters as cluster_report
from dlfc.viz.reports.columns import lined_up
from dlfc.viz.reports.results import class_count, result_lines
from support.networks import network


def last_layer(steps):
    return network(f"input vector(2); {steps}").program.outputs["output"]


def test_a_name_that_is_only_the_number_of_its_class_is_left_out():
    layer, scores = last_layer("dense(3) -> softmax"), np.array([0.5, 0.3, 0.2])
    assert list(result_lines("sample", layer, scores, ["0", "7", "cat"], top=3)) == [
        "sample",
        "  0.5000  class 0",
        "  0.3000  class 1  7",
        "  0.2000  class 2  cat",
    ]
    assert list(result_lines("", layer, scores, ["-1", "2", "4"], top=1))[1] == "  0.5000  class -1"


@pytest.mark.parametrize("ending", ["", "-> identity", "-> dropout(0.5)"])
def test_one_sigmoid_takes_two_names(ending):
    layer = last_layer(f"dense(1) -> sigmoid {ending}")
    assert class_count(layer) == 2
    _, best = result_lines("sample", layer, np.array([0.75]), ["no", "yes"], top=1)
    assert best == "  0.7500  class 1  yes"


def test_a_share_and_a_class_that_is_a_digit_stand_apart():
    cluster = {"size": 1200, "label": "3", "share": 0.45}
    assert cluster_report.heading(0, cluster) == ["0: 1,200 samples", "45% in class 3"]
    report = dict.fromkeys(cluster_report.MEASURES) | {"purity": 0.45, "clusters": [cluster]}
    assert cluster_report.as_text(report).splitlines()[-2:] == [
        "cluster  samples  commonest class  its share",
        "      0    1,200  3                      45%",
    ]


def test_clusters_without_labels_have_only_their_sizes():
    report = dict.fromkeys(cluster_report.MEASURES) | {"clusters": [{"size": 5}]}
    assert cluster_report.as_text(report) == "cluster  samples\n      0        5"


def test_a_name_stays_in_its_own_cell_of_a_csv_file():
    text = cluster_report.assignments_csv({"sample": ["a\r=1", "b\r\nc", "=2"], "x": [-1, 0, 1]})
    rows = list(csv.reader(io.StringIO(text, newline="")))
    assert rows == [["sample", "x"], ["a\r=1", "-1"], ["b\r\nc", "0"], ["'=2", "1"]]


def test_control_characters_do_not_shift_a_column():
    assert lined_up([["a\x1b", "1"], ["bc", "2"]], "<>") == ["a\ufffd  1", "bc  2"]
