"""Learning curves, confusion matrices, decision boundaries and contact sheets."""

import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from PIL import Image

from dlfc.compiler.base.diagnostics import Error
from dlfc.viz import plots
from dlfc.viz.plots.decision_boundary import regions_around

HISTORY = {
    "epoch": [1, 2, 3],
    "loss": [0.9, 0.5, 0.2],
    "accuracy": [0.5, 0.7, 0.9],
    "val_loss": [1.0, 0.6, 0.7],
    "val_accuracy": [0.4, 0.75, 0.7],
}
COUNTS = np.array([[1234, 56], [0, 789]])
POINTS, LABELS = np.array([[-1, 0], [-2, 1], [1, 0], [2, 1]]), np.array([0, 0, 1, 1])


def left_or_right(points):
    right = 1 / (1 + np.exp(-3 * points[:, :1]))
    return np.hstack([1 - right, right])


def curve(path, title="Title", history=HISTORY, **options):
    plots.save_learning_curve(path, history, title=title, **options)


def matrix(path, title="Title", counts=COUNTS, classes=None):
    plots.save_confusion_matrix(path, counts, classes, title=title)


def boundary(path, title="Title", rule=left_or_right, points=POINTS, labels=LABELS, **names):
    names = {"classes": None, "axes": None} | names
    plots.save_decision_boundary(path, rule, points, labels, title=title, **names)


@pytest.fixture
def words(tmp_path):
    def drawn(plot, **options):
        plot(tmp_path / "plot.svg", **options)
        return [
            each.text for each in ElementTree.parse(tmp_path / "plot.svg").findall(".//{*}text")
        ]

    return drawn


@pytest.mark.parametrize(
    ("plot", "suffix", "start"),
    [(curve, "PDF", b"%PDF"), (matrix, "png", b"\x89PNG"), (boundary, "svg", b"<?xml")],
)
def test_the_bytes_depend_on_the_input_alone(plot, suffix, start, tmp_path):
    plot(first := tmp_path / f"first.{suffix}")
    with matplotlib.rc_context({"text.usetex": True, "savefig.dpi": 30, "lines.marker": "x"}):
        before = matplotlib.rcParams.copy()
        plot(second := tmp_path / f"second.{suffix}")
        assert dict.__eq__(matplotlib.rcParams, before)
    assert first.read_bytes().startswith(start)
    assert first.read_bytes() == second.read_bytes()


def test_checking_a_path_imports_nothing_heavy_and_plotting_no_pyplot(tmp_path):
    script = (
        "import sys; from dlfc.viz import plots\n"
        "plots.check_plot_path(sys.argv[1])\n"
        "assert not {'matplotlib', 'numpy', 'PIL'} & set(sys.modules)\n"
        "plots.save_confusion_matrix(sys.argv[1], [[1, 0], [0, 1]], None, title='')\n"
        "assert 'matplotlib.pyplot' not in sys.modules\n"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "plot.svg"], check=True)


@pytest.mark.parametrize("plot", [matrix, boundary])
def test_names_stay_text(plot, words):
    names = ['_$x^{$ <b>&lt;\\N"', "畳み込み層 $a$"]
    assert {*names, "$\\frac$\ufffd"} <= set(words(plot, title="$\\frac$\0", classes=names))


def test_every_text_of_a_contact_sheet_stays_text(words):
    def sheet(path):
        strip = plots.Strip(["$a$\0"], np.zeros((1, 1, 4, 4)), ["<b>\0"])
        plots.save_contact_sheet(path, [strip], title="Title", summary="&\0")

    assert set(words(sheet)) == {"Title", "$a$\ufffd", "<b>\ufffd", "&\ufffd"}


def test_long_names_are_not_clipped(tmp_path):
    matrix(tmp_path / "plot.png", title="W" * 500, classes=["W" * 500, "M" * 500])
    with Image.open(tmp_path / "plot.png") as image:
        ink = np.asarray(image.convert("L")) < 255
    assert ink.sum() == ink[20:-20, 20:-20].sum() > 0
    assert max(ink.shape) < 2000


def test_a_curve_shows_what_the_history_has(words):
    summary = "validation loss 0.6, accuracy 75.0% at epoch 2 of 3"
    assert {"loss", "accuracy", "validation", "best epoch", summary} <= set(
        words(curve, best_epoch=2)
    )
    bare = words(curve, history={"epoch": [1], "loss": [0.25]})
    assert "training loss 0.25 after 1 epoch" in bare
    assert not {"accuracy", "validation", "best epoch"} & set(bare)


def test_a_long_fall_gets_a_log_scale_and_a_small_file(words, tmp_path):
    epochs = np.arange(1, 100_001)
    losses = np.random.default_rng(0).uniform(1, 2, len(epochs)) / epochs**1.5
    assert {"loss, on a log scale", "10⁻⁶"} <= set(
        words(curve, history={"epoch": epochs, "loss": losses})
    )
    assert (tmp_path / "plot.svg").stat().st_size < 100_000


@pytest.mark.parametrize("losses", [[1, 1e30, np.inf], [np.nan] * 3, [0, 1e308, np.nan]])
def test_a_run_that_diverged_is_still_drawn(losses, words):
    found = words(curve, history={"epoch": [1, 2, 3], "loss": losses})
    assert "training loss not finite after 3 epochs" in found


def test_cells_have_numbers_only_while_they_can_be_read(words):
    assert {"1,234", "56", "789", "accuracy 97.3% · 2,023 of 2,079 samples"} <= set(words(matrix))
    many = words(matrix, counts=777 * np.eye(120, dtype=int))
    assert "777" not in many
    assert many.count("115") == 2


def test_rows_are_the_true_classes(tmp_path):
    matrix(tmp_path / "plot.svg")
    texts = ElementTree.parse(tmp_path / "plot.svg").findall(".//{*}text")
    at = {each.text: (each.get("x"), each.get("y")) for each in texts}
    assert (at["56"][0], at["56"][1]) == (at["789"][0], at["1,234"][1])


def test_the_boundary_lies_where_the_classes_tie():
    regions = regions_around(POINTS, left_or_right)
    assert (regions.predictions == (regions.xs > 0)).all()
    assert regions.margin(1)[0] == pytest.approx(3 * regions.xs, abs=1e-3)
    assert abs(regions.xs[regions.confidence[0].argmin()]) < 0.02


def test_many_points_on_one_line_in_one_region_make_a_small_file(words, tmp_path):
    points = np.column_stack([np.linspace(5, 6, 20_000), np.zeros(20_000)])
    found = words(boundary, points=points, labels=np.ones(20_000, int), axes=["width", "height"])
    assert {"width", "height"} <= set(found)
    assert (tmp_path / "plot.svg").stat().st_size < 300_000


@pytest.mark.parametrize(
    ("plot", "options", "message"),
    [
        (curve, {"history": {"epoch": [], "loss": []}}, "at least one epoch"),
        (curve, {"history": {"epoch": [1], "loss": [1, 2]}}, "differ in length"),
        (curve, {"best_epoch": 9}, "no epoch 9"),
        (matrix, {"counts": np.ones((2, 3))}, "not 2×3"),
        (matrix, {"counts": -COUNTS}, "from 0 up"),
        (matrix, {"classes": ["a"]}, "2 classes with 1 name"),
        (boundary, {"points": np.ones((4, 3))}, "not 4×3"),
        (boundary, {"points": POINTS + np.inf}, "points are not finite"),
        (boundary, {"labels": LABELS[:3]}, "one label each"),
        (boundary, {"labels": LABELS + 1}, "from 0 to 1"),
        (boundary, {"axes": ["x"]}, "2 axes"),
        (boundary, {"rule": lambda points: points[:, 0]}, "two or more classes"),
        (boundary, {"rule": lambda points: points * np.nan}, "probabilities are not finite"),
    ],
)
def test_bad_data_is_explained_and_nothing_is_written(plot, options, message, tmp_path):
    with pytest.raises(Error, match=message):
        plot(tmp_path / "plot.svg", **options)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("plot", [plots.check_plot_path, curve, matrix, boundary])
def test_a_wrong_suffix_is_explained(plot, tmp_path):
    with pytest.raises(Error, match=r"\.svg, \.png or \.pdf"):
        plot(tmp_path / "plot.dot")
