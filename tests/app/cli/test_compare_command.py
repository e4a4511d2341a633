"""Several histories as one table and one plot."""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import dlfc
from support.command_line import dlfc_command
from support.networks import network

HISTORY = """epoch,step,loss,accuracy,val_loss,val_accuracy,gradient_norm
1,600,1.25,0.5,1.5,0.4,2.0
2,1200,0.75,0.875,0.625,0.8,1.0
3,1800,5e-05,1.0,0.7,0.85,0.5
"""
BEST = {"epochs": 3, "steps": 1800, "epoch": 2, "loss": 0.75, "accuracy": 0.875}
BEST |= {"val_loss": 0.625, "val_accuracy": 0.8}
REGRESSION = "epoch,step,loss,gradient_norm\n1,1,52310.5,9\n2,2,60000.0,9\n"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, text=HISTORY):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


def rows(*arguments):
    output = dlfc_command("compare", *arguments, "--format", "json").stdout
    return json.loads(output, parse_constant=pytest.fail)


def texts(path):
    return [each.text for each in ElementTree.parse(path).findall(".//{*}text")]


def test_runs_of_different_kinds_and_lengths():
    first, second = rows(saved("a.csv"), saved("lr0.1.csv", REGRESSION), "-o", "runs.svg")
    assert first == {"run": "a", **BEST}
    assert list(second.values()) == ["lr0.1", 2, 2, 2, 60000, None, None, None]
    assert {"a", "lr0.1", "validation accuracy", "epoch"} <= set(texts("runs.svg"))
    assert rows("a.csv", "--at", "last")[0]["val_accuracy"] == 0.85
    alone = dlfc_command("compare", "lr0.1.csv", "-o", "alone.svg", "--by", "step").stdout
    assert alone.split()[-5:] == ["lr0.1", "2", "2", "2", "60,000"]
    assert "step" in texts("alone.svg")
    assert not any("accuracy" in text for text in texts("alone.svg"))


def test_equal_names_get_their_folders():
    files = ["a/x/h.csv", "b/x/h.csv", "b/y/h.csv", "b/y/other.csv"]
    assert [row["run"] for row in rows(*map(saved, files))] == ["a/x/h", "b/x/h", "y/h", "other"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + HISTORY.replace(",", ";").replace(".", ",").replace("\n", ";\r\n"),
        "My run\n\n" + HISTORY.title().replace("_", " ").replace(",", "\t") + "\n\n",
        HISTORY.replace("0.875", "87.5%").replace("1800", '"1,800"').replace("1.5,", ","),
        "\n".join(HISTORY.splitlines()[i] for i in (0, 3, 1, 2)),
        "".join(f"{line},remark\n" for line in HISTORY.splitlines()),
    ],
)
def test_a_file_that_a_spreadsheet_saved(text):
    assert rows(saved("a.csv", text), "-o", "runs.svg") == [{"run": "a", **BEST}]


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("a,b\n1,2\n", [], "no column `epoch` or `loss`"),
        (HISTORY.replace("3,1800", "2,1800"), [], "a.csv:4 repeats epoch 2"),
        (HISTORY + ",,0.6,0.7,0.9,0.7,1\n", [], "a.csv:5: `epoch`"),
        (HISTORY.replace("0.875", "87.5"), [], "between 0 and 1"),
        (HISTORY.replace("0.75", "#REF!"), [], "a.csv:3: `loss` holds `#REF!`"),
        (HISTORY, ["--name", "a", "--name", "b"], "2 names for 1 run"),
        (HISTORY, ["-o", "a.csv"], "also an input"),
        ("epoch,loss\n1,2\n2,1\n", ["-o", "a.svg", "--by", "step"], "`step`"),
    ],
)
def test_mistakes(text, options, words):
    assert words in dlfc_command("compare", saved("a.csv", text), *options, status=1).stderr


def test_names_stay_text():
    names = ["=1+1", "_$x^2$ <b>&", r"[a|b] \input{x} 5%"]
    runs = dlfc.compare(*[saved("a.csv")] * 3, names=names)
    runs.save_plot("runs.svg")
    assert set(names) <= set(texts("runs.svg"))
    cells = [row[0] for row in csv.reader(runs.format("csv").splitlines())]
    assert cells == ["run", "'=1+1", *names[1:]]
    assert r"\[a\|b\]" in runs.format("markdown")
    latex = runs.format("latex")
    assert [raw for raw in (r"\input", "5%", "\n[", "\n_", "_$") if raw in latex] == []


def test_python_compares_what_fit_returned():
    x = np.random.default_rng(0).normal(size=(40, 2))
    model = network("input vector(2)\ndense(1)").compile()
    history = model.fit(x, x.sum(axis=1), epochs=4, validation=0.25)
    history.save("h.csv")
    runs = dlfc.compare("h.csv", history)
    assert runs.rows[0] | {"run": "run 2"} == runs.rows[1]
    assert runs.rows[1]["val_loss"] == min(history["val_loss"])
    assert dlfc_command("compare", "h.csv").stdout == f"{dlfc.compare('h.csv')}\n"
