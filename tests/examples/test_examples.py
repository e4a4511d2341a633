"""Whole networks: their counts, and agreement with ONNX Runtime."""

import numpy as np
import pytest

import dlfc
from dlfc import examples
from dlfc.compiler.analysis.depth import longest_path
from dlfc.compiler.layers.inputs import vocabulary_of
from support.command_line import dlfc_command
from support.networks import (
    EXAMPLES,
    assert_agree,
    examples_to_run,
    exported,
    lively_weights,
    network,
    random_inputs,
    run_onnx,
    runnable_example,
)

# Parameters, buffers and MACs, from building each network in PyTorch.
COUNTS = {
    "alexnet": (61_100_840, 0, 714_188_480),
    "autoencoder": (65_025, 0, 755_776),
    "bilstm": (2_758_785, 0, 39_321_728),
    "char_gpt": (809_856, 0, 55_058_432),
    "char_lstm": (350_593, 0, 22_036_480),
    "gpt2": (124_439_808, 0, 145_824_153_600),
    "smollm2": (134_515_008, 0, 3_420_941_451_264),
    "transformer": (63_082_496, 0, 3_433_758_720),
    "vit_b16": (86_567_656, 0, 17_563_828_224),
    "cifar_cnn": (307_946, 896, 38_653_952),
    "digits": (26_122, 0, 25_856),
    "fashion_cnn": (468_138, 640, 18_691_840),
    "inception": (163_696, 0, 128_049_152),
    "iris": (131, 0, 112),
    "lenet5": (61_706, 0, 416_520),
    "lenet_relu": (61_706, 0, 416_520),
    "logistic": (7_850, 0, 7_840),
    "mlp": (235_146, 0, 234_752),
    "mobilenet_v2": (3_504_872, 34_112, 300_774_272),
    "ohlc5": (155_138, 384, 29_982_720),
    "ohlc60": (2_952_962, 1_920, 2_460_695_040),
    "ohlc20": (708_866, 896, 222_428_160),
    "pyramid": (30_145, 0, 30_088),
    "resnet18": (11_689_512, 9_600, 1_814_073_344),
    "resnet50": (25_557_032, 53_120, 4_089_184_256),
    "dates": (31_120, 0, 705_600),
    "reviews": (11_266, 0, 147_520),
    "siamese": (43_409, 0, 183_904),
    "spirals": (4_417, 0, 4_288),
    "unet": (31_031_745, 0, 12_041_846_784),
    "vgg16": (138_357_544, 0, 15_470_264_320),
    "xor": (17, 0, 12),
    # BERT's published count. The others are worked out here.
    "bert": (109_482_240, 0, 12 * 512 * (12 * 768**2 + 2 * 512 * 768) + 768**2),
    "forecaster": (
        (7 * 3 + 1) * 32 + (32 * 3 + 1) * 32 + 3 * 64 * (32 + 64 + 2) + 65 * 24,
        0,
        96 * (7 * 3 * 32 + 32 * 3 * 32 + 3 * 64 * (32 + 64)) + 64 * 24,
    ),
    "text_cnn": (20_000 * 300 + 100 * (12 * 300 + 3) + 301 * 2, 0, 64 * 100 * 12 * 300 + 300 * 2),
}


def totals(net):
    summary = net.summary()
    return summary.params, summary.buffers, summary.macs


@pytest.mark.parametrize("name", examples.names())
def test_counts(name):
    net = dlfc.load(EXAMPLES / f"{name}.dl")
    assert totals(net) == COUNTS[name]
    assert not net.warnings
    assert examples.source(name).startswith("# ")


def with_modest_scores(net, weights, inputs):
    """A saturated softmax would hide any error before it, so the last layer is scaled down."""
    last = longest_path(net.program)[-1]
    scores = net.compile(weights, optimize=False).activations(inputs, [last.name])[last.name]
    scale = np.float32(2 / np.abs(scores).max())
    return {**weights, **{each.name: weights[each.name] * scale for each in last.weights}}


def short_inputs(net):
    """Two samples, and the same with the masks that an export takes. Tokens are kept short."""
    if not net.program.variable_inputs:
        inputs = random_inputs(net, batch=2)
        return inputs, inputs
    generator = np.random.default_rng(0)
    sizes = {name: min(50, vocabulary_of(layer)) for name, layer in net.program.inputs.items()}
    inputs = {name: generator.integers(0, size, (2, 11)) for name, size in sizes.items()}
    return inputs, inputs | {f"{name}_mask": np.ones_like(x) for name, x in inputs.items()}


@pytest.mark.parametrize("name", examples_to_run())
def test_onnx_runtime_agrees_with_both_numpy_paths(name):
    net = runnable_example(name)
    inputs, feeds = short_inputs(net)
    weights = with_modest_scores(net, lively_weights(net), inputs)
    model = net.compile(weights)
    expected = run_onnx(exported(model), feeds)
    assert_agree(model.outputs(inputs), expected)
    assert_agree(net.compile(weights, optimize=False).outputs(inputs), expected)


LLAMA_3_8B = """
block Decoder {
    attended: add(input, rmsnorm
        -> attention(32, kv_heads=8, causal=true, rotary_base=500000, bias=false))
    add(attended, rmsnorm -> mul(dense(14336, bias=false) -> silu, dense(14336, bias=false))
        -> dense(4096, bias=false))
}
network Llama3 {
    input tokens(8192, 128256)
    embedding(4096)
    repeat 32 { Decoder }
    rmsnorm -> dense(128256, bias=false)
}"""
VIT_L16 = examples.source("vit_b16").replace("repeat 12", "repeat 24").replace("n(12)", "n(16)")


@pytest.mark.parametrize(
    ("source", "defines", "params"),
    [
        (examples.source("gpt2"), {"depth": 6}, 81_912_576),
        (examples.source("gpt2"), {"depth": 24, "width": 1024, "heads": 16}, 354_823_168),
        (LLAMA_3_8B, {}, 8_030_261_248),
        (VIT_L16, {"width": 1024}, 304_326_632),
    ],
    ids=["distilgpt2", "gpt2_medium", "llama_3_8b", "vit_l16"],
)
def test_other_transformers_have_their_published_counts(source, defines, params):
    net = dlfc.parse(source, defines)
    assert net.summary().params == params
    assert not net.warnings


def test_compile_gives_the_table_and_the_figure_of_weights_past_the_limit(tmp_path):
    (tmp_path / "llama.dl").write_text(LLAMA_3_8B, encoding="utf-8")
    result = dlfc_command("compile", tmp_path / "llama.dl", "-o", tmp_path / "out")
    assert "8,030,261,248" in result.stdout
    assert "no ONNX file: the weights would take 29.9 GiB" in result.stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["llama.svg"]


DENSENET_121 = """
block Unit(growth) {
    concat(identity, batchnorm -> relu -> conv(4 * growth, 1, bias=false)
        -> batchnorm -> relu -> conv(growth, 3, padding=1, bias=false))
}
network DenseNet121 {
    input image(224, 224, rgb)
    conv(64, 7, stride=2, padding=3, bias=false) -> batchnorm -> relu -> maxpool(3, 2, padding=1)
    for units in [6, 12, 24, 16] {
        repeat units { Unit(32) }
        batchnorm -> relu
        if units != 16 { conv(channels // 2, 1, bias=false) -> avgpool(2) }
    }
    global_avgpool -> dense(1000)
}"""
SQUEEZENET_1_1 = """
block Fire(squeeze) {
    conv(squeeze, 1) -> relu
    concat(conv(4 * squeeze, 1) -> relu, conv(4 * squeeze, 3, padding=1) -> relu)
}
network SqueezeNet {
    input image(224, 224, rgb)
    conv(64, 3, stride=2) -> relu
    for widths in [[16, 16], [32, 32], [48, 48, 64, 64]] {
        maxpool(3, 2, ceil=true)
        for width in widths { Fire(width) }
    }
    dropout -> conv(1000, 1) -> relu -> global_avgpool
}"""
EFFICIENTNET_B0 = """
block Norm(filters, kernel=1, stride=1, groups=1, activation=silu) {
    conv(filters, kernel, stride=stride, padding=kernel // 2, groups=groups, bias=false)
    batchnorm -> activation
}
block Excite(width) {
    let wide = channels
    mul(identity, global_avgpool(keep=true) -> conv(width, 1) -> silu -> conv(wide, 1) -> sigmoid)
}
block MBConv(expand, kernel, stride, filters) {
    let entering = channels
    if expand > 1 { Norm(entering * expand) }
    Norm(channels, kernel, stride, channels) -> Excite(max(1, entering // 4))
    out: Norm(filters, activation=identity)
    if shape(out) == shape(input) { add(out, input) }
}
network EfficientNetB0 {
    input image(224, 224, rgb)
    Norm(32, 3, 2)
    for e, k, s, f, n in [
        [1, 3, 1, 16, 1], [6, 3, 2, 24, 2], [6, 5, 2, 40, 2], [6, 3, 2, 80, 3],
        [6, 5, 1, 112, 3], [6, 5, 2, 192, 4], [6, 3, 1, 320, 1],
    ] { for i in range(n) { MBConv(e, k, s if i == 0 else 1, f) } }
    Norm(1280) -> global_avgpool -> dense(1000)
}"""
MIXER_B16 = """
block Mlp(hidden) { let width = shape(input)[1]; dense(hidden) -> gelu -> dense(width) }
network MixerB16 {
    input image(224, 224, rgb)
    conv(768, 16, stride=16) -> reshape(768, -1) -> permute(1, 0)
    repeat 12 {
        add(identity, layernorm -> permute(1, 0) -> Mlp(384) -> permute(1, 0))
        add(identity, layernorm -> Mlp(3072))
    }
    layernorm -> permute(1, 0) -> global_avgpool -> dense(1000)
}"""
DCGAN_GENERATOR = """
network Generator {
    input tensor(100, 1, 1)
    conv_transpose(512, 4, bias=false) -> batchnorm -> relu
    repeat 3 {
        conv_transpose(channels / 2, 4, stride=2, padding=1, bias=false) -> batchnorm -> relu
    }
    conv_transpose(3, 4, stride=2, padding=1, bias=false) -> tanh
}"""
M5_AUDIO = """
network M5 {
    input tensor(1, 8000)
    for filters, kernel, stride in [[32, 80, 16], [32, 3, 1], [64, 3, 1], [64, 3, 1]] {
        conv(filters, kernel, stride=stride) -> batchnorm -> relu -> maxpool(4)
    }
    global_avgpool -> dense(35) -> log_softmax
}"""


@pytest.mark.parametrize(
    ("source", "params"),
    [
        (DENSENET_121, 7_978_856),  # torchvision
        (SQUEEZENET_1_1, 1_235_496),  # torchvision
        (EFFICIENTNET_B0, 5_288_548),  # torchvision
        (MIXER_B16, 59_880_472),  # timm
        (DCGAN_GENERATOR, 3_576_704),  # PyTorch's DCGAN tutorial
        (M5_AUDIO, 26_915),  # PyTorch's speech-command tutorial
    ],
    ids=["densenet", "squeezenet", "efficientnet", "mixer", "dcgan", "m5"],
)
@pytest.mark.slow
def test_other_architectures_have_their_published_counts(source, params):
    net = dlfc.parse(source)
    assert net.summary().params == params
    assert not net.warnings
    weights, inputs = lively_weights(net), random_inputs(net, batch=2)
    model = net.compile(weights)
    assert_agree(model.outputs(inputs), run_onnx(exported(model), inputs))


@pytest.mark.parametrize(
    ("body", "counts"),
    [
        ("input vector(4); a: dense(4); reuse(a)", (20, 0, 32)),
        ("input tensor(64, 2, 2); batchnorm", (128, 128, 0)),
        ("input tensor(3, 2, 2); conv_transpose(1, 2, stride=2)", (13, 0, 48)),
        ("input tensor(4, 8, 8); conv(4, 3, padding=1, groups=4, bias=false)", (36, 0, 2304)),
        ("input tensor(3, 4); dense(2)", (10, 0, 24)),
        ("input vector(4); dense(3); input -> dense(2)", (25, 0, 20)),  # dead, yet counted
    ],
)
def test_counts_that_other_tools_got_wrong(body, counts):
    assert totals(network(body)) == counts


@pytest.mark.parametrize(("ceil", "size"), [("false", 32), ("true", 33)])
def test_pool_size(ceil, size):
    net = network(f"input tensor(1, 64, 64); maxpool(3, stride=2, padding=1, ceil={ceil})")
    assert net.program.outputs["output"].shape == (1, size, size)
