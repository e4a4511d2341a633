"""Programs that must be accepted, and what they mean."""

import numpy as np
import pytest

import dlfc
from support.networks import EXAMPLES, network


def names(body, top=""):
    return list(network(body, top).program.layers)[1:]


def value(expression, top=""):
    return network("input vector(1)", f"{top}\nlet it = {expression}").program.hyperparameters["it"]


def output_shape(body, top=""):
    return network(body, top).program.outputs["output"].shape


@pytest.mark.parametrize(
    "source",
    [
        "network N { input vector(4); dense(3) -> relu }",
        "network N\n{\n input vector(4)\n dense(3)\n relu\n}\n",
        "network N {\n input vector(4)\n dense(3) ->\n\n # why\n relu\n}",
        "network N {\n input vector(4)\n dense(3)\n   -> relu\n}",
        "network N {\n input vector(4,)\n dense(\n 3,\n bias=true,\n ) → relu();;\n}",
        "NETWORK N { Input Vector(4); Dense(Units=3, BIAS=True) -> Re_LU }",
        "\ufeffnetwork N {\r\n\tinput\u00a0vector(4)\r\n\tdense(3) -> relu  # é\r\n}\r\n",
        "network N {\r input vector(4) # old Mac\r dense(3) -> relu\r}",
        "network N {\n input vector(4)\n if false\n {\n tanh\n }\n else\n {\n dense(3) }\n relu }",
        "network N { input vector(4); if 1 > 2 { tanh } else if true { dense(3) -> relu } }",
        "network Network { input vector(4); layer -> relu }\nlet n = 3\nlet layer = dense(n)",
    ],
)
def test_spellings_of_one_network(source):
    layers = dlfc.parse(source).summary().layers
    assert [(each.name, each.shape) for each in layers] == [("dense1", (3,)), ("relu1", (3,))]


@pytest.mark.parametrize(
    "expression",
    [
        *("1 + 2 * 3", "(1 + 2) * 3", "7 // 2", "-7 // 2", "-7 % 3", "7 / 2", "2 ** 3 ** 2"),
        *("-2 ** 2", "2 ** -1", "10 - 3 - 2", "1e-5", ".5", "1_000", "round(2.5)", "round(3.5)"),
        *("round(3.14159, 2)", "min(3, 1, 2)", "max([4, 9])", "abs(-3)", "len([1, 2, 3])"),
        *("[4, 5, 6][-1]", "1 if 2 > 3 else 4 if 5 >= 5 else 6", "not 1 == 2", "1 < 2 and 2 != 2"),
        *("1 > 2 or 2 <= 2", "[1, [2]] == [1, [2]]", "1 < 2 or 1 / 0 > 1", "2 ** 63"),
    ],
)
def test_expressions_are_pythons(expression):
    assert value(expression) == str(eval(expression)).lower()


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        *[(size, "[5, 3]") for size in ("5x3", "5×3", "5 × 3", "(5, 3)", "[5, 3,]")],
        ("(5,)", "[5]"),
        ("range(6, 0, -2)", "[6, 4, 2]"),
        ("ceil(2.1) + floor(2.9) + sqrt(16)", "9"),
        ("relu == ReLU", "true"),
        ("leaky_relu(0.2) == leaky_relu(0.1)", "false"),
    ],
)
def test_other_expressions(expression, text):
    assert value(expression) == text


def test_a_decimal_near_a_whole_number_is_one():
    assert output_shape("input vector(4); dense(90 * 0.7)") == (63,)


def test_automatic_names_count_by_kind_and_skip_labels():
    body = (
        "input vector(4); dense(4); relu6; dense1: dense(4); add(dense(4), dense3: tanh); { relu }"
    )
    assert names(body) == [
        "dense2",
        "relu6_1",
        "dense1",
        "dense4",
        "dense3",
        "add1",
        "group1.relu1",
    ]


def test_names_of_loop_passes():
    top = "block Unit { relu }"
    assert names("input vector(4); repeat 2 { dense(4) }") == ["repeat1.0", "repeat1.1"]
    assert names("input vector(4); a: repeat 1 { Unit }", top) == ["a.0.relu1"]
    assert names("input vector(4); repeat 1 { Unit; Unit }", top)[1] == "repeat1.0.unit2.relu1"
    assert names("input vector(4); for i in [1] { b: relu }") == ["for1.0.b"]
    assert names("input vector(4); repeat 1 { add(relu, input) }") == [
        "repeat1.0.relu1",
        "repeat1.0",
    ]
    assert names("input vector(4); repeat 0 { relu }; tanh") == ["tanh1"]


def test_labels_may_hold_dots_and_digits_and_any_script():
    body = """input vector(4)
        0: dense(4); down.1: relu; 3a: { 1x1: tanh }; परत: relu; 层: relu
        add(0, down.1, 3a.1x1, परत, 层) -> dense(shape(0)[0])"""
    net = network(body)
    assert [each.name for each in net.program.layers["add1"].sources] == [
        *("0", "down.1", "3a.1x1", "परत", "层")
    ]
    assert "0.weight" in net.program.weights


def test_a_path_reaches_into_a_finished_scope():
    source = (EXAMPLES / "resnet18.dl").read_text(encoding="utf-8").rstrip()[:-1]
    net = dlfc.parse(source + "output layer1.0.conv1, layer2.0.downsample.1, layer3.1, fc }")
    shapes = [layer.shape for layer in net.program.outputs.values()]
    assert shapes == [(64, 56, 56), (128, 28, 28), (256, 14, 14), (1000,)]


def test_own_names_win_and_keywords_are_not_reserved():
    top = """let relu = tanh; let dropout = 0.25
        block Block(n) { dense(n) }
        block Output { sigmoid }
        block Repeat(n) { conv: dense(n) }"""
    body = "input vector(4); Block(3); relu; ReLU; dropout(dropout); Repeat(2); output: Output"
    kinds = [layer.kind for layer in network(body, top).summary().layers]
    assert kinds == ["dense", "tanh", "relu", "dropout", "dense", "sigmoid"]


def test_a_label_does_not_hide_the_layer_of_its_name():
    assert names("input tensor(1, 9); conv: conv(2, 3); conv(2, 3)") == ["conv", "conv1"]


def test_input_is_what_entered_the_nearest_scope():
    body = "input vector(2); dense(3) -> { relu -> dense(5) -> concat(identity, input) }"
    assert output_shape(body) == (8,)
    assert output_shape(body + "; concat(identity, input)") == (10,)
    assert output_shape("input vector(2); repeat 3 { relu; concat(identity, input) }") == (16,)


def test_labels_and_layers_as_arguments():
    top = "block Up(skip, join = concat, then = dense(channels)) { join(identity, skip) -> then }"
    assert output_shape("input vector(2); a: dense(3); relu; Up(a, then=relu)", top) == (6,)
    assert output_shape("input vector(2); a: dense(3); relu; Up(a, add)", top) == (3,)


def test_if_is_not_a_scope():
    body = (
        "input vector(2); if true { let n = 5; a: relu } else { let n = 6; a: tanh }; a -> dense(n)"
    )
    assert output_shape(body) == (5,)


@pytest.mark.parametrize(
    "lines",
    [
        "a: dense(4) -> b: relu; add(a, b)",
        "a: dense(4)\n relu; add(a, identity)",
        "a: { dense(4) -> relu }; add(a, identity)",
        "a: dense(4) -> relu -> add(identity, a)",
        "dense(4) -> a: relu -> tanh; add(a, identity)",
    ],
)
def test_labels_that_are_not_ambiguous(lines):
    assert output_shape(f"input vector(4); {lines}") == (4,)


def test_reuse_shares_weights_and_names_rows_after_itself():
    net = network(
        """a: input vector(4); b: input vector(4)
        a -> tower: { inner: dense(3); relu }
        b -> twin: reuse(tower)
        gap: add(tower, twin -> rescale(-1))
        output gap, twin.inner"""
    )
    assert list(net.program.weights) == ["tower.inner.weight", "tower.inner.bias"]
    assert net.program.layers["twin.inner"].shares == "tower.inner"
    x = np.arange(8).reshape(2, 4)
    assert not net.compile()({"a": x, "b": x})["gap"].any()
    assert net.compile()({"a": x, "b": -x})["gap"].any()


def test_pyramid():
    layers = network("input vector(9); pyramid(33, 3, activation=elu)").summary().layers
    assert [(each.name, each.shape[0]) for each in layers[::2]] == [
        *(("pyramid1.dense1", 33), ("pyramid1.dense2", 16), ("pyramid1.dense3", 8))
    ]
    assert layers[-1].name == "pyramid1.elu3"


def test_crop_to_a_labelled_shape():
    body = "input image(9, 9, gray); small: conv(4, 3); concat(small, input -> crop(shape(small)))"
    assert output_shape(body) == (5, 7, 7)


@pytest.mark.parametrize("given", ["[2 * base, 3]", [8, 3], np.array([8, 3])])
def test_defines_replace_a_let(given):
    source = "let base = 4; let widths = [1]; network N { input vector(2); dense(widths[0]) }"
    assert dlfc.parse(source, {"widths": given}).summary().params == 24


def test_the_deepest_program_within_the_limits():
    top = "block B(n) { if n > 1 { repeat 1 { { B(n - 1) } } } else { relu } }"
    net = network("input vector(1); B(100)", top)
    assert [layer.kind for layer in net.summary().layers] == ["relu"]
    assert value("(" * 99 + "1" + ")" * 99) == "1"
    assert value("+".join(["1"] * 5000)) == "5000"
