"""`dlfc draw`, and figures in a notebook."""

import numpy as np
import pytest
from click.testing import CliRunner
from safetensors.numpy import save_file

import dlfc
from dlfc.cli.main import dlfc as command_line
from support.drawn_networks import EXAMPLES, program


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "xor.dl").write_text(EXAMPLES["xor"], encoding="utf-8")
    return lambda *arguments: CliRunner().invoke(command_line, ["draw", *arguments])


def test_the_options_reach_the_figure(run, tmp_path):
    options = {"theme": "dark", "direction": "right", "color": "macs", "stage": "optimized"}
    flags = [f"--{name}={value}" for name, value in options.items()]
    result = run("xor.dl", "-o", "out/xor.svg", "-D", "hidden=7", *flags)
    assert (result.exit_code, result.stdout) == (0, "")
    expected = dlfc.parse(EXAMPLES["xor"], {"hidden": 7}).draw(**options)._repr_svg_()
    assert (tmp_path / "out/xor.svg").read_text(encoding="utf-8") == expected


def test_weights_come_from_a_file(run, tmp_path):
    weights = {name: np.ones(w.shape, np.float32) for name, w in program("xor").weights.items()}
    save_file(weights, tmp_path / "xor.safetensors")
    result = run("xor.dl", "-o", "xor.svg", "--style", "neurons", "--weights", "xor.safetensors")
    assert result.exit_code == 0
    assert "positive weight" in (tmp_path / "xor.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["-o", "xor.jpg"], 1, "cannot tell which format"),
        (["-o", "xor.dl"], 1, "also an input"),
        (["-o", "xor.svg", "--style", "volumes"], 1, "--style neurons"),
        (["-o", "xor.svg", "--style", "boxes"], 2, "boxes"),
        ([], 2, "--output"),
    ],
)
def test_a_mistake_gets_a_message_and_no_file(run, tmp_path, arguments, status, message):
    result = run("xor.dl", *arguments)
    assert result.exit_code == status
    assert message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["xor.dl"]


def test_a_network_shows_itself_in_a_notebook():
    assert "61,706 parameters" in dlfc.parse(EXAMPLES["lenet5"])._repr_svg_()
