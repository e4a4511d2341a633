"""`use`: programs of several files."""

import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import dlfc
from dlfc.compiler.frontend import compile_file, files_read_for
from support.command_line import dlfc_command

BLOCKS = "let width = 3\nblock Unit(n = width) {\n  dense(n) -> relu\n}\n"
NET = "use blocks\nnetwork N {\n  input vector(4)\n  Unit -> dense(2)\n}\n"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(**texts):
    for name, text in texts.items():
        path = Path(name.replace("__", "/") + ".dl")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def refusal(**texts):
    write(**texts)
    with pytest.raises(dlfc.Error) as caught:
        dlfc.load("net.dl")
    (diagnostic,) = caught.value.diagnostics
    return diagnostic


def test_a_used_file_gives_what_its_text_would():
    write(net=NET, blocks=BLOCKS)
    used, pasted = dlfc.load("net.dl"), dlfc.parse(NET.replace("use blocks", BLOCKS))
    assert used.ir() == pasted.ir()
    assert used.program.params == (4 * 3 + 3) + (3 * 2 + 2)
    assert used.used_files == (Path("blocks.dl"),)


def test_uses_are_relative_and_transitive_and_a_diamond_counts_once():
    write(
        net="use parts.a; use parts.b\nnetwork N { input vector(k); A -> B }",
        parts__a="use base\nblock A { dense(k) }",
        parts__b="use base\nblock B { dense(k + 1) }",
        parts__base="let k = 2",
        base="let k = 100",
    )
    assert dlfc.load("net.dl").program.params == (2 * 2 + 2) + (2 * 3 + 3)
    assert dlfc.load("net.dl", {"k": 1}).program.params == (1 + 1) + (2 + 2)


def test_the_network_of_a_used_file_is_left_out():
    write(net=NET, blocks=BLOCKS + "network Other { no_such_layer }")
    assert dlfc.load("net.dl").name == "N"


def test_a_users_names_do_not_change_a_used_block():
    write(
        blocks="block Unit { let n = 3; dense(n) -> out: relu }",
        net="use blocks\nlet n = 9\nblock relu { tanh }\n"
        "network N { input vector(4); u: Unit; add(u.out, relu) }",
    )
    kinds = [layer.kind for layer in dlfc.load("net.dl").program.layers.values()]
    assert kinds == ["vector", "dense", "relu", "tanh", "add"]


def test_a_used_file_cannot_see_its_users_names():
    error = refusal(blocks="block Unit { dense(n) }", net=NET + "let n = 2")
    assert str(error.span) == "blocks.dl:1:20"
    assert "line 6 of net.dl" in error.message


@pytest.mark.parametrize(
    "text",
    [
        "let use = 2\nnetwork N { input vector(4); dense(use) }",
        "block use { dense(2) }\nnetwork N {\ninput vector(4)\nuse\n}",
        "block Use(use) { dense(use) }\nnetwork use { input vector(4); { relu }\nUse(use=2) }",
        "network N {\nuse: input vector(4)\nuse -> dense(2)\n}",
    ],
)
def test_use_is_still_a_name(text):
    assert dlfc.parse(text).program.params == 10


def test_a_cycle_is_spelled_out():
    error = refusal(net=NET, blocks="use more", more="\nuse net")
    assert "net.dl → blocks.dl → more.dl → net.dl" in error.message
    assert str(error.span) == "more.dl:2:1"


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("use blokcs", "`use blocks`"),
        ("use blocks.dl", "`use blocks`"),
        ("use resnet", "`use parts.resnet`"),
        ("use parts", "`use parts.resnet`"),
        ("use parts.resent", "`use parts.resnet`"),
        ('use "blocks.dl"', "`use blocks`"),
        ("use parts/resnet", "`use parts.resnet`"),
        ("use ./blocks.dl", "`use blocks`"),
        ("use ../blocks", "folder and below"),
        ("use my-blocks", "rename the file"),
        ("use blocks, parts.resnet", "another `use`"),
        ('import "blocks.dl"', "`use blocks`"),
        ("import blocks as b", "under its own name"),
        ("from blocks import Unit", "`use blocks`"),
        ("from .blocks import *", "`use blocks`"),
        ("include <parts/resnet.dl>", "`use parts.resnet`"),
        ('include("blocks.dl")', "`use blocks`"),
        ("import torch.nn as nn", "built in"),
        ("let a = 1; use blocks", "move it above"),
    ],
)
def test_what_newcomers_try(line, advice):
    error = refusal(net=NET.replace("use blocks", line), blocks=BLOCKS, parts__resnet="")
    assert advice in error.help
    assert (error.span.source.name, error.span.line) == ("net.dl", 1)


@pytest.mark.parametrize(
    "text", ["use blocks; network N { dense(3 4) }", "network N {\nuse : dense(3 4)\n}"]
)
def test_another_mistake_near_the_word_use_gets_its_own_advice(text):
    assert "comma" in refusal(net=text).help


def test_an_include_in_the_way_of_c_is_explained():
    error = refusal(net=NET.replace("use blocks", '#include "blocks.dl"'), blocks=BLOCKS)
    assert "`use blocks`" in error.notes[0]


def test_groups_at_the_same_place_in_two_files_are_exported_apart():
    write(a="block A { { dense(3) -> relu } }", b="block B { { dense(3) -> tanh } }")
    dlfc.parse("use a; use b; network N { input vector(3); A; B }", folder=".").export("n.py")
    assert all(call in Path("n.py").read_text("utf-8") for call in ("relu(", "tanh("))


def test_a_clash_names_both_places():
    error = refusal(net=NET + "let width = 1", blocks=BLOCKS)
    assert str(error.span) == "net.dl:6:5"
    assert "line 1 of blocks.dl" in error.message


def test_an_error_in_a_used_block_leads_back_to_the_network():
    error = refusal(net=NET, blocks="block Unit { Inner }\n\nblock Inner { conv(4, 3) }")
    assert str(error.span) == "blocks.dl:3:15"
    assert error.notes[-2:] == (
        "this is inside Inner, called on line 1",
        "this is inside Unit, called on line 4 of net.dl",
    )


def test_a_used_file_that_is_not_text_is_named_at_its_use():
    Path("blocks.dl").write_bytes(b"# caf\xe9")
    error = refusal(net=NET)
    assert (str(error.span), error.message[:22]) == ("net.dl:1:5", "blocks.dl is not UTF-8")


def test_the_number_of_files_is_limited():
    chain = {f"f{n}": f"use f{n + 1}" for n in range(101)}
    assert "100" in refusal(net="use f0", **chain).message


def test_a_long_program_sees_the_shapes_that_a_used_file_asks_for():
    blocks = "block Unit { dense(2); dense(3); repeat (1 if channels == 3 else 10 ** 6) { relu } }"
    write(blocks=blocks, net="use blocks\nnetwork N { input vector(4); repeat 300 { Unit } }")
    assert len(dlfc.load("net.dl").program.layers) == 901


def test_text_reads_files_only_where_it_is_told_to():
    write(lib__blocks=BLOCKS, blocks=BLOCKS)
    with pytest.raises(dlfc.Error, match="folder="):
        dlfc.parse(NET)
    model = dlfc.parse(NET, folder="lib").compile()
    assert copy.deepcopy(model).program.params == 23


def test_a_reader_can_stand_in_for_the_disk():
    buffers = {Path("net.dl"): NET, Path("blocks.dl"): BLOCKS}
    assert compile_file("net.dl", read=buffers.__getitem__).params == 23


def test_the_files_to_watch_include_missing_and_broken_ones():
    write(net="use a; use b", a="block {")
    assert [path.name for path in files_read_for(Path("net.dl"))] == ["net.dl", "a.dl", "b.dl"]


def test_what_was_loaded_outlives_its_folder(tmp_path):
    write(p__net=NET.replace("blocks", "lib.blocks"), p__lib__blocks=BLOCKS)
    net, x = dlfc.load(tmp_path / "p/net.dl"), np.ones((1, 4))
    model = dlfc.load(tmp_path / "p/net.dl", {"width": 5}).compile()
    shutil.rmtree("p")
    model.save("w.safetensors")
    model.export("net.onnx")
    model.export("net.py")
    np.testing.assert_array_equal(net.compile("w.safetensors")(x), model(x))
    np.testing.assert_array_equal(copy.deepcopy(model)(x), model(x))
    assert dlfc.load("net.onnx").program.params == 37
    for stored in ("w.safetensors", "net.onnx", "net.py"):
        assert tmp_path.name.encode() not in Path(stored).read_bytes()


def test_resuming_notices_an_edit_of_a_used_file():
    write(net=NET, blocks=BLOCKS)
    np.savez("d.npz", x=np.random.default_rng(0).random((40, 4)), y=np.arange(40) % 2)
    train = ["train", "net.dl", "--data", "d.npz", "-o", "w.safetensors", "--threads", 1]
    dlfc_command(*train, "--epochs", 1)
    write(blocks=BLOCKS.replace("relu", "tanh"))
    assert "another network" in dlfc_command(*train, "--epochs", 2, "--resume", status=1).stderr


def test_a_used_file_is_not_overwritten():
    write(net=NET, blocks=BLOCKS)
    Path("figure.svg").hardlink_to("blocks.dl")
    assert "also an input" in dlfc_command("draw", "net.dl", "-o", "figure.svg", status=1).stderr


def test_tables_say_which_file_a_line_is_in():
    write(net=NET, blocks=BLOCKS)
    summary = dlfc.load("net.dl").summary(explain=True)
    layers = json.loads(summary.format("json"))["layers"]
    assert [(x["file"], x["line"]) for x in layers] == [*[("blocks.dl", 3)] * 2, (None, 4)]
    assert ",3,blocks.dl," in summary.format("csv")
    assert "width = 3" in summary.format("table")


def test_diff_sees_a_change_in_a_used_file():
    write(a__net=NET, a__blocks=BLOCKS, b__net=NET, b__blocks=BLOCKS.replace("relu", "tanh"))
    assert "tanh" in dlfc_command("diff", "a/net.dl", "b/net.dl").stdout
