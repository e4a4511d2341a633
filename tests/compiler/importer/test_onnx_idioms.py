"""What exporters write, and the source that it becomes."""

from math import sqrt

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto

import dlfc
from support.onnx_models import Sketch, assert_imports, body_of

FIRST, LAST = {"perm": [0, 3, 1, 2]}, {"perm": [0, 2, 3, 1]}


def conv(m, x, filters=4, channels=4):
    return m.Conv(x, m.weight(filters, channels, 3, 3), pads=[1] * 4)


def keras_conv(m, x, filters, channels):
    return m.Add(
        m.Transpose(conv(m, m.Transpose(x, **FIRST), filters, channels), **LAST), m.weight(filters)
    )


def flattened(m, x):
    """`x.view(x.size(0), -1)`"""
    samples = m.Unsqueeze(m.Gather(m.Shape(x), 0), [0])
    return m.Reshape(x, m.Concat(samples, [-1], axis=0))


def batch_size(m):
    return m.Slice(m.Shape("x"), [0], [1])


def standardized(m, x, floored=False):
    centred = m.Sub(x, m.ReduceMean(x, axes=[-1]))
    variance = m.ReduceMean(m.Pow(centred, 2.0), axes=[-1])
    return m.Div(centred, m.Sqrt(m.Add(m.Max(variance, 0.0) if floored else variance, 1e-5)))


def layer_norm(m, x):
    return m.Add(m.Mul(standardized(m, x), m.weight(5)), m.weight(5))


def rms_norm(m, x, *shape, axes=(-1,)):
    root = m.Sqrt(m.Add(m.ReduceMean(m.Pow(x, 2.0), axes=axes), 1e-6))
    return m.Mul(m.Mul(x, m.Reciprocal(root)), m.weight(*shape))


def keras_layer_norm(m, x):
    mean = m.ReduceMean(x, axes=[1])
    variance = m.ReduceMean(m.Mul(centred := m.Sub(x, mean), centred), axes=[1])
    scale = m.Mul(m.Reciprocal(m.Sqrt(m.Add(variance, 1e-3))), m.weight(120))
    return m.Add(m.Mul(x, scale), m.Add(m.Mul(m.Neg(mean), scale), m.weight(120)))


def group_norm(m, x):
    rows = m.InstanceNormalization(m.Reshape(x, [0, 2, -1]), [1.0, 1.0], [0.0, 0.0])
    return m.Add(m.Mul(m.Reshape(rows, m.Shape(x)), m.weight(4, 1, 1)), m.weight(4, 1, 1))


def keras_upsampling(m, x):
    rows = m.Reshape(m.Tile(m.Unsqueeze(x, [3]), [1, 1, 1, 2, 1]), [-1, 4, 12, 5])
    return m.Reshape(m.Tile(m.Unsqueeze(rows, [4]), [1, 1, 1, 1, 3]), [-1, 4, 12, 15])


def swapped_halves(m, x):
    first, second = m.Split(x, axis=1, results=2)
    return m.Concat(m.Relu(second), first, axis=1)


IDIOMS = [
    (lambda m, x: m.Mul(x, m.Sigmoid(x)), "silu"),
    (lambda m, x: m.Mul(m.Mul(x, m.Add(m.Erf(m.Div(x, sqrt(2))), 1.0)), 0.5), "gelu"),
    (lambda m, x: m.Mul(m.Mul(0.5, x), m.Sub(1.0, m.Erf(m.Mul(m.Neg(x), sqrt(0.5))))), "gelu"),
    (lambda m, x: m.Div(m.Mul(x, m.Clip(m.Add(x, 3.0), 0.0, 6.0)), 6.0), "hardswish"),
    (lambda m, x: m.Min(m.Relu(x), 6.0), "relu6"),
    (lambda m, x: m.Min(m.Relu(x), 6.01), "relu -> clip(-3.4e+38, 6.01)"),
    (
        lambda m, x: m.Mul(x, m.Sigmoid(m.Mul(x, 1.702))),
        "rescale(1.702) -> sigmoid; mul(input, identity)",
    ),
    (
        lambda m, x: m.Add(m.MatMul(flattened(m, x), m.weight(120, 3)), m.weight(3)),
        "flatten; dense(3)",
    ),
    (
        lambda m, x: m.Gemm(m.Flatten(x), m.weight(120, 3), 1.5, alpha=2.0, beta=-1.0),
        "flatten; dense(3, bias=false); rescale(1, offset=-1.5)",
    ),
    (lambda m, x: m.Div(x, 255.0), "rescale(1/255)"),
    (lambda m, x: m.Div(x, 100000.5), "rescale(1/100000.5)"),
    (lambda m, x: m.Relu(m.Slice(x, [0], batch_size(m), [0])), "relu"),
    (
        lambda m, x: standardized(m, m.Flatten(x), floored=True),
        "flatten -> layernorm(affine=false)",
    ),
    (
        lambda m, x: m.Div(m.Sub(x, np.arange(4.0).reshape(4, 1, 1)), 0.1),
        "normalize([0, 1, 2, 3], 0.1)",
    ),
    (
        lambda m, x: m.Add(m.Mul(conv(m, x, 8), m.weight(8, 1, 1)), m.weight(8, 1, 1)),
        "conv(8, 3, padding=1, bias=false) -> scale -> shift",
    ),
    (
        lambda m, x: m.Mul(conv(m, x, 8), m.weight(8, 1, 1)),
        "conv(8, 3, padding=1, bias=false) -> scale",
    ),
    (lambda m, x: m.Flatten(m.ReduceMean(x, axes=[2, 3])), "global_avgpool"),
    (
        lambda m, x: m.Mul(x, m.Sigmoid(m.GlobalMaxPool(x))),
        "global_maxpool; sigmoid; reshape(4, 1, 1); mul(input, identity)",
    ),
    (lambda m, x: layer_norm(m, m.Reshape(x, [0, -1, 5])), "reshape(24, 5) -> layernorm"),
    (lambda m, x: keras_layer_norm(m, m.Flatten(x)), "flatten -> layernorm(eps=0.001)"),
    (lambda m, x: rms_norm(m, m.Flatten(x), 120), "flatten -> rmsnorm(eps=1e-06)"),
    (keras_upsampling, "upsample([2, 3])"),
    (lambda m, x: m.Add(m.Relu(x), m.Mul(m.weight(4, 1, 1), m.Relu(m.Neg(x)))), "prelu"),
    (group_norm, "groupnorm(2)"),
    (lambda m, x: m.Slice(x, [0, 1], [2**31 - 1, 3], [0, 1]), "part(1, 2)"),
    (swapped_halves, "part(2, 2) -> relu; concat(identity, input -> part(0, 2))"),
    (lambda m, x: m.Slice(x, [0, 0], [99, 99], [2, 3], [2, 2]), "maxpool(1, stride=2)"),
    (
        lambda m, x: m.Resize(x, "", "", m.Concat(m.Slice(m.Shape(x), [0], [2]), [12, 10], axis=0)),
        "upsample(2)",
    ),
]


@pytest.mark.parametrize(("build", "expected"), IDIOMS, ids=[text for _, text in IDIOMS])
def test_idiom(tmp_path, build, expected):
    m = Sketch(4, 6, 5)
    assert body_of(assert_imports(m.save(tmp_path / "m.onnx", build(m, "x")))) == expected


@pytest.mark.parametrize(("shape", "axes"), [((4, 1, 1), [1]), ((4, 1, 1), [2, 3]), ((5,), [3])])
def test_an_rms_norm_of_an_image(tmp_path, shape, axes):
    m = Sketch(4, 6, 5)
    assert "rmsnorm" in assert_imports(
        m.save(tmp_path / "m.onnx", rms_norm(m, "x", *shape, axes=axes))
    )


@pytest.mark.parametrize("axis", [0, 1])
def test_a_constant_with_more_axes_than_a_single_sample(tmp_path, axis):
    m = Sketch(4, batch=1)
    y = m.Add(m.Squeeze("x", [0]), m.weight(1, 4))  # 1×4 again
    y = m.Unsqueeze(m.Concat(y, m.Relu(y), axis=axis), [0])
    assert_imports(m.save(tmp_path / "m.onnx", m.Softmax(y, axis=-1)), batch=1)


def test_a_channels_last_model_keeps_one_leading_permute(tmp_path):
    m = Sketch(9, 6, 3)
    x = m.Pad(m.Mul("x", 1 / 255), [0, 1, 0, 0, 0, 0, 2, 0])
    x = m.Relu(keras_conv(m, x, 5, 3))
    gate = m.Sigmoid(m.MatMul(m.ReduceMean(x, axes=[1, 2], keepdims=0), m.weight(5, 5)))
    x = m.Add(x, m.Mul(keras_conv(m, x, 5, 5), m.Reshape(gate, [-1, 1, 1, 5])))
    x = m.Transpose(m.Concat(x, m.Tanh(x), axis=3), **FIRST)
    x = m.Transpose(m.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]), **LAST)
    y = m.MatMul(
        m.Dropout(m.Reshape(x, [-1, 200])),
        m.weight(200, 4, name="model/head/MatMul/ReadVariableOp:0"),
    )
    source = assert_imports(m.save(tmp_path / "m.onnx", y))
    assert body_of(source).startswith("permute(2, 0, 1) -> rescale(1/255)")
    assert source.count("permute") == 1 and "head: dense(4" in source


@pytest.mark.parametrize(
    "limit", [lambda m, y: m.Clip(y, -5.0, 5.0), lambda m, y: m.Relu(m.Sub(5.0, y))]
)
def test_a_layer_norm_does_not_swallow_a_limit_that_only_outliers_reach(tmp_path, limit):
    m, x = Sketch(64), np.eye(2, 64, dtype=np.float32)
    path = m.save(tmp_path / "m.onnx", limit(m, standardized(m, "x")))
    (expected,) = onnxruntime.InferenceSession(path).run(None, {"x": x})
    np.testing.assert_allclose(dlfc.load(path).compile()(x), expected, atol=1e-5)


def test_a_bias_is_not_taken_from_a_result_that_has_another_user(tmp_path):
    m = Sketch(6)
    product = m.MatMul("x", m.weight(6, 3))
    source = assert_imports(
        m.save(tmp_path / "m.onnx", m.Mul(m.Add(product, m.weight(3)), product))
    )
    assert source.count("dense(3, bias=false)") == 1


@pytest.mark.parametrize("axis", [1, 2, 3])
@pytest.mark.parametrize("opset", [11, 13])
def test_softmax_follows_its_opset(tmp_path, opset, axis):
    m = Sketch(2, 3, 4, opset=opset)
    assert_imports(m.save(tmp_path / "m.onnx", m.Softmax("x", axis=axis)))


def test_one_tensor_in_two_layers_is_shared_unless_it_is_constant(tmp_path):
    m = Sketch(4)
    weight, vectors = m.weight(4, 4), [m.store(np.full(4, n)) for n in (1.0, 0.0, 0.0, 1.0)]
    x = "x"
    for _ in range(2):
        x = m.BatchNormalization(m.Tanh(m.MatMul(x, weight)), *vectors)
    assert "reuse" in assert_imports(path := m.save(tmp_path / "m.onnx", x))
    assert dlfc.load(path).summary().params == 16 + 2 * 8


@pytest.mark.parametrize(
    "names",
    [
        ["relu", "input", "same", "for"],
        ["a", "a.0", "a", "Residual"],
        ["0", "1e5", '<b>"$', "层"],
        ["repeat1.0", "x", "y", "z"],
    ],
)
def test_any_names_make_valid_labels(tmp_path, names):
    m, x = Sketch(4), "x"
    for number, name in enumerate(names):
        weight = m.weight(4, 4, name=name + "/" * number + ".weight")
        x = m.Add(x, m.Tanh(m.MatMul(x, weight))) if number % 2 else m.MatMul(x, weight)
    for _ in range(4):
        x = m.Tanh(m.MatMul(x, m.weight(4, 4)))
    assert_imports(m.save(tmp_path / "1 <net>.onnx", x))


def test_open_sizes_and_whole_number_inputs(tmp_path):
    m = Sketch(4, "height", None, kind=TensorProto.UINT8)
    path = m.save(tmp_path / "m.onnx", conv(m, m.Cast("x", to=TensorProto.FLOAT)))
    with pytest.raises(dlfc.Error, match="-D height=224 -D x_3=224"):
        dlfc.load(path)
    assert dlfc.load(path, {"height": 7, "x_3": "5"}).compile()(np.ones((1, 4, 7, 5))).shape == (
        1,
        4,
        7,
        5,
    )


REFUSED = [
    (lambda m: m.Gemm(m.Flatten("x"), m.weight(7919, 2), transA=1), "batch axis"),
    (lambda m: m.Reshape("x", [-1, 5]), "batch axis"),
    (lambda m: m.Div("x", m.Cast(m.Gather(m.Shape("x"), 0), to=1)), "depends on the batch size"),
    (lambda m: m.Slice("x", [0], batch_size(m), [2]), "depends on the batch size"),
    (lambda m: m.Pad("x", m.Concat([0] * 7, batch_size(m), axis=0)), "depends on the batch size"),
    (lambda m: m.Slice("x", [0], [10_000], [0]), "batch axis"),
    (lambda m: m.Celu("x", alpha=-2.0), "alpha is not positive"),
    (
        lambda m: m.Resize(
            "x", "", [1.0, 1, 2, 2], mode="linear", coordinate_transformation_mode="align_corners"
        ),
        "align_corners",
    ),
    (
        lambda m: m.Resize("x", "", [1.0, 1, 3, 3], coordinate_transformation_mode="asymmetric"),
        "asymmetric",
    ),
    (lambda m: m.Conv("x", m.weight(4, 3, 3, 3)), "weight is 4×3×3×3, where 4×4×3×3"),
    (lambda m: m.MaxPool("x"), "do not fit"),
    (lambda m: m.Div("x", m.Sqrt(m.Add(m.ReduceMean(m.Pow("x", 4.0), axes=[3]), 1e-5))), "Sqrt"),
    (lambda m: m.Relu("x", domain="com.example"), "com.example"),
]


@pytest.mark.parametrize(("build", "words"), REFUSED)
def test_what_would_give_other_numbers_is_refused(tmp_path, build, words):
    m = Sketch(4, 6, 5)
    with pytest.raises(dlfc.Error, match=words):
        dlfc.load(m.save(tmp_path / "m.onnx", build(m))).compile()


def test_a_cast_to_the_type_of_whole_numbers_is_not_taken_for_none(tmp_path):
    m = Sketch(4, opset=15)
    truncated = m.CastLike("x", m.Cast("x", to=TensorProto.INT64))
    path = m.save(tmp_path / "m.onnx", m.Cast(truncated, to=TensorProto.FLOAT))
    x = np.full((1, 4), 1.5, np.float32)
    assert (onnxruntime.InferenceSession(path).run(None, {"x": x})[0] == 1).all()
    with pytest.raises(dlfc.Error, match="only float32"):
        dlfc.load(path).compile()


def test_a_name_that_is_not_text(tmp_path):
    m = Sketch(4)
    path = m.save(tmp_path / "m.onnx", m.Det("x"))
    path.write_bytes(path.read_bytes().replace(b"Det", b"D\xfft"))
    with pytest.raises(dlfc.Error, match="a name in it is not text"):
        dlfc.load(path)


def test_a_damaged_constant_is_named(tmp_path):
    m = Sketch(4)
    damaged = TensorProto(dims=[4], data_type=TensorProto.FLOAT, float_data=[1])
    path = m.save(tmp_path / "m.onnx", m.Add("x", m.Constant(value=damaged)))
    with pytest.raises(dlfc.Error, match="Constant"):
        dlfc.load(path).compile()


def test_the_rms_operator_on_a_vector(tmp_path):
    m = Sketch(6, opset=23)
    y = m.RMSNormalization("x", m.weight(6, name="norm.weight"), epsilon=0.25)
    assert body_of(assert_imports(m.save(tmp_path / "m.onnx", y))) == "norm: rmsnorm(eps=0.25)"
