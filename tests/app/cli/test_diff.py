"""`dlfc diff` and `dlfc.diff`. The counts of the famous networks are those that PyTorch gives."""

import csv
import json
import random
from xml.etree.ElementTree import fromstring

import pytest
from click.testing import CliRunner

import dlfc
from dlfc.cli.main import dlfc as command
from dlfc.examples import source
from support.geometry import flaws, texts, words
from support.networks import ROOT
from support.pretrained import model_folder

MEDIUM = {"width": 1024, "heads": 16, "depth": 24}


def example(name, **defines):
    return dlfc.parse(source(name), defines)


def resnet34():
    text = source("resnet18").replace("repeat 2", "repeat 3").replace("ResNet18", "ResNet34")
    for strides in "[2, 1, 1, 1]", "[2, 1, 1, 1, 1, 1]", "[2, 1, 1]":
        text = text.replace("[2, 1]", strides, 1)
    return dlfc.parse(text)


def outline(found):
    return [(row.status.value, row.half.name, row.count) for row in found.rows]


def run(*arguments):
    return CliRunner().invoke(command, ["diff", *map(str, arguments)])


@pytest.fixture
def gpt2(tmp_path):
    (path := tmp_path / "gpt2.dl").write_text(source("gpt2"), encoding="utf-8")
    return path


def test_resnet34_adds_whole_blocks():
    found = dlfc.diff(example("resnet18"), resnet34())
    assert found.params == 21_797_672 - 11_689_512
    assert [row for row in outline(found) if row[0] != "same"] == [
        ("added", "layer1.2", 1),
        ("added", "layer2.2–3", 2),
        ("added", "layer3.2–5", 4),
        ("added", "layer4.2", 1),
    ]
    assert found.rows[1].params == 2 * (64 * 64 * 9 + 2 * 64)


def test_resnet50_keeps_each_block_in_its_place():
    found = dlfc.diff(example("resnet18"), example("resnet50"))
    assert found.params == 25_557_032 - 11_689_512
    partners = [(x.old.name, x.new.name) for x in found.layers if x.old and x.new]
    assert all(old.split(".")[:2] == new.split(".")[:2] for old, new in partners)
    assert all(pair.new for pair in found.layers)
    assert len(found.rows) <= 16


def test_blocks_are_kept_together_without_their_names():
    text = source("resnet18").replace("layer", "stage").replace("Basic", "Unit")
    found = dlfc.diff(dlfc.parse(text), example("resnet50"))
    partners = [(x.old.name, x.new.name) for x in found.layers if x.old and x.old.kind == "conv"]
    assert all(old.replace("stage", "layer")[:8] == new[:8] for old, new in partners)


def test_vgg19_adds_three_convolutions():
    found = dlfc.diff(example("vgg16"), dlfc.parse(source("vgg16").replace(", 3]", ", 4]")))
    assert [(row.half.title, row.params) for row in found.rows if row.status.value != "same"] == [
        (f"conv 3×3, {width} + relu", width * width * 9 + width) for width in (256, 512, 512)
    ]


def test_gpt2_medium_shows_one_block_for_all():
    found = dlfc.diff(example("gpt2"), example("gpt2", **MEDIUM))
    assert found.params == 354_823_168 - 124_439_808
    assert {("changed", "h.0–11.fc", 12), ("added", "h.12–23", 12)} <= set(outline(found))
    assert len(found.rows) <= 14


@pytest.mark.parametrize(("encoders", "decoders"), [(4, 4), (6, 2), (1, 6), (2, 1)])
def test_a_transformer_loses_whole_blocks(encoders, decoders):
    text = source("transformer").replace("repeat 6", f"repeat {encoders}", 1)
    text = text.replace("decoder: repeat 6", f"decoder: repeat {decoders}")
    found = dlfc.diff(example("transformer"), dlfc.parse(text))
    towers = ("encoder", encoders), ("decoder", decoders)
    expected = [("removed", f"{name}.{kept}–5", 6 - kept) for name, kept in towers if kept < 6]
    assert [row for row in outline(found) if row[0] != "same"] == expected


@pytest.mark.parametrize("name", ["bert", "gpt2"])
def test_a_norm_stays_in_its_block_whether_it_comes_first_or_last(name):
    for defines in {"depth": 6}, {"depth": 6, "width": 384}:
        found = dlfc.diff(example(name), example(name, **defines))
        assert all(pair.old.name == pair.new.name for pair in found.layers if pair.new)


def random_network(rng):
    def step(level):
        width, choice = rng.choice([4, 6]), rng.random()
        if level and choice < 0.35:
            scope = rng.choice(["", "repeat 1", "repeat 2", "repeat 5"])
            return f"{scope} {{ {chain(level - 1)} }}"
        if level and choice < 0.5:
            merge = rng.choice(["add", "concat"])
            return f"{merge}({step(0)} -> {step(0)} -> dense({width}), dense({width}))"
        return rng.choice([f"dense({width})"] * 3 + ["relu", "tanh", "batchnorm", "identity"])

    def chain(level):
        return "; ".join(step(level) for _ in range(rng.randint(1, 5)))

    return dlfc.parse(f"network N {{ input vector(4); dense(4); {chain(2)}; {chain(2)} }}")


@pytest.mark.parametrize("seed", range(25))
def test_the_rows_add_up_to_the_change_in_the_totals(seed):
    rng = random.Random(seed)
    a, b = random_network(rng), random_network(rng)
    for depth in None, 0, 1, 9:
        found = dlfc.diff(a, b, depth=depth)
        assert depth is not None or len(found.rows) <= 24
        for measure in "params", "macs":
            old, new = (getattr(net.summary(), measure) for net in (a, b))
            assert sum(getattr(row, measure) for row in found.rows) == new - old
            assert sum(getattr(row.old, measure) for row in found.rows if row.old) == old
            assert sum(layer[measure] for layer in found.to_dict()["layers"]) == new - old
    for net, side in (a, "old"), (b, "new"):
        listed = [getattr(pair, side).name for pair in found.layers if getattr(pair, side)]
        layers = net.program.layers.values()
        assert sorted(listed) == sorted(x.name for x in layers if x.kind != "identity")
    assert dlfc.diff(a, a).is_same


def test_a_network_is_the_same_as_its_export(tmp_path):
    net = example("lenet5")
    net.compile(optimize=False).export(tmp_path / "net.onnx")
    assert dlfc.diff(net, tmp_path / "net.onnx").is_same


def test_hugging_face_folders(tmp_path):
    a, b = (
        model_folder(tmp_path / f"l{depth}", "LlamaForCausalLM", num_hidden_layers=depth)
        for depth in (2, 5)
    )
    found = dlfc.diff(a, b)
    assert [(status, count) for status, _, count in outline(found)] == [
        ("same", 1),
        ("added", 3),
        ("same", 1),
    ]


@pytest.mark.parametrize(
    ("options", "blocks", "width"),
    [
        (["-D", "depth=6"], -6, 768),
        (["-A", "depth=2", "-B", "depth=3"], 1, 768),
        (["-D", "width=24", "-B", "depth=14"], 2, 24),
    ],
)
def test_one_network_with_two_sets_of_defines(gpt2, options, blocks, width):
    result = json.loads(run(gpt2, *options, "--format", "json").stdout)
    assert result["params"] == blocks * (12 * width**2 + 13 * width)
    assert "depth=" in result["a"]["network"]


def test_every_format_has_the_change(gpt2):
    for form in "table", "markdown", "latex":
        assert "42,527,232" in run(gpt2, "-D", "depth=18", "--format", form).stdout
    rows = csv.DictReader(run(gpt2, "-D", "depth=6", "--format", "csv").stdout.splitlines())
    assert sum(int(row["params"]) for row in rows) == -42_527_232


def test_wrong_calls(gpt2, tmp_path):
    assert run(gpt2).exit_code == run(gpt2, gpt2, "--width", "8cm").exit_code == 2
    for arguments in ["-o", tmp_path / "x.dl"], ["-B", "nothing=1"]:
        result = run(gpt2, gpt2, *arguments)
        assert result.exit_code == 1
        assert "error" in result.stderr


def test_names_stay_text():
    found = dlfc.diff(example("xor"), example("iris"), names=("<b>\x1b[2J", "$x|_"))
    assert "<b>\x1b" not in found._repr_html_()
    assert all("\x1b" not in found.format(x) for x in ("table", "markdown", "latex", "json"))
    fromstring(found.draw()._repr_svg_())


@pytest.mark.parametrize("options", [{}, {"aspect": "16:9", "theme": "dark"}, {"width": "8.5cm"}])
def test_nothing_overlaps_in_the_figure(options):
    for a, b in (
        (example("resnet50"), example("resnet18")),
        (example("gpt2"), example("gpt2", **MEDIUM)),
        (example("xor"), example("xor")),
    ):
        figure = dlfc.diff(a, b).draw(**options)
        assert not flaws(figure)
        scale = (figure.width or 842) / figure.picture.bounds.width
        assert scale * min(text.size for text in texts(figure.picture)) >= 6.999
    assert "added" not in words(figure.picture)


def test_the_manual_shows_what_is_written(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    table = dlfc.diff(example("gpt2"), example("gpt2", depth=6)).format()
    assert table in (ROOT / "docs" / "diff.md").read_text(encoding="utf-8")
    svg = dlfc.diff(example("resnet18"), example("resnet50")).draw()._repr_svg_()
    assert svg == (ROOT / "docs" / "diff.svg").read_text(encoding="utf-8"), "run make_gallery.py"


def test_the_command_writes_the_figure(gpt2, tmp_path):
    assert run(gpt2, "-D", "depth=6", "-o", tmp_path / "d.svg", "--no-title").exit_code == 0
    shown = set(fromstring((tmp_path / "d.svg").read_bytes()).itertext())
    assert {"h.6–11", "−42.5M", "removed"} <= shown


def test_a_define_that_only_one_network_has_names_the_other(gpt2):
    result = run(gpt2, ROOT / "examples" / "xor.dl", "-D", "depth=6")
    assert "xor.dl has no top-level `let depth`" in result.stderr


def test_python_takes_a_model_and_names_what_it_cannot_take():
    small, wide = example("xor", hidden=2), example("xor", hidden=3)
    assert dlfc.diff(small.compile(), wide).params == 4  # a unit's two inputs, bias and output
    with pytest.raises(dlfc.Error, match="cannot compare this list"):
        dlfc.diff([small], wide)
    for names in "ab", ("a",):
        with pytest.raises(dlfc.Error, match="one name for each network"):
            dlfc.diff(small, wide, names=names)
