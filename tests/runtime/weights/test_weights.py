import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import dlfc
from support.command_line import dlfc_process
from support.networks import EXAMPLES, lively_weights, network

NET = network("input vector(3)\nfc: dense(2, bias=false)\nbn: batchnorm")  # on lines 3, 4 and 5
WEIGHTS = {name: np.float32(array) for name, array in lively_weights(NET).items()}


@pytest.fixture
def saved(tmp_path):
    def save(weights, metadata=None):
        safetensors.numpy.save_file(weights, tmp_path / "net.safetensors", metadata)
        return tmp_path / "net.safetensors"

    return save


@pytest.mark.parametrize("kind", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_each_precision_loads_and_pytorchs_counter_is_ignored(saved, kind):
    stored = {name: array.astype(kind) for name, array in WEIGHTS.items()}
    loaded = NET.compile(saved({**stored, "bn.num_batches_tracked": np.array(7)})).weights
    assert list(loaded) == list(WEIGHTS)
    for name, array in loaded.items():
        assert array.dtype == np.float32
        assert np.array_equal(array, stored[name].astype(np.float32))


def test_bfloat16_loads_in_a_process_whose_numpy_does_not_know_it_yet(saved, tmp_path):
    weights = dlfc.load(EXAMPLES / "xor.dl").compile().weights
    path = saved({name: array.astype(ml_dtypes.bfloat16) for name, array in weights.items()})
    np.save(tmp_path / "x.npy", np.eye(2))
    result = dlfc_process("run", EXAMPLES / "xor.dl", tmp_path / "x.npy", "--weights", path)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("change", "words", "line"),
    [
        ({"bn.running_var": None}, "no tensor `bn.running_var`", 5),
        ({"fc.weight": np.zeros((3, 2), "f")}, "`fc.weight` is 3×2 in", 4),
        ({"fc.bias": np.zeros(2, "f")}, "`fc.bias` that fc does not use", 4),
        ({"head.weight": np.zeros(2, "f")}, "`head.weight` that belongs to no layer", None),
        ({"bn.bias": np.zeros(2, np.int8)}, "`bn.bias` in", None),
        ({"bn.bias": np.float32([0, np.nan])}, "`bn.bias` holds NaN", None),
    ],
)
def test_a_tensor_that_does_not_fit(saved, change, words, line):
    weights = {name: array for name, array in (WEIGHTS | change).items() if array is not None}
    with pytest.raises(dlfc.Error) as caught:
        NET.compile(saved(weights))
    (error,) = caught.value.diagnostics
    assert words in error.message
    assert (error.span and error.span.line) == line


def test_a_prefix_on_every_name_is_pointed_out():
    with pytest.raises(dlfc.Error, match=r"it has `module\.fc\.weight`"):
        NET.compile({f"module.{name}": array for name, array in WEIGHTS.items()})


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda content: content[:-3], "truncated"),
        (lambda content: b"", "truncated"),
        (lambda content: b"\xff" * 8 + content[8:], "damaged"),
        (lambda content: b"PK\x03\x04" + content, "never unpickles"),
        (lambda content: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ],
)
def test_a_damaged_file(saved, damage, words):
    path = saved(WEIGHTS)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(dlfc.Error, match=words):
        NET.compile(path)


def test_a_newer_format_is_refused(saved):
    with pytest.raises(dlfc.Error, match="newer dlfc"):
        NET.compile(saved(WEIGHTS, {"dlfc.format": "3"}))


def test_saving_keeps_a_transposed_array_in_order(tmp_path):
    transposed = np.arange(6, dtype="f").reshape(3, 2).T
    NET.compile(WEIGHTS | {"fc.weight": transposed}).save(tmp_path / "net.safetensors")
    stored = safetensors.numpy.load_file(tmp_path / "net.safetensors")
    assert stored["fc.weight"].tolist() == [[0, 2, 4], [1, 3, 5]]
    assert list(NET.compile(tmp_path / "net.safetensors").weights) == list(WEIGHTS)


def test_a_model_has_its_own_read_only_weights():
    given = {name: array.copy() for name, array in WEIGHTS.items()}
    model = NET.compile(given)
    given["fc.weight"][:] = 0
    assert np.array_equal(model.weights["fc.weight"], WEIGHTS["fc.weight"])
    with pytest.raises(ValueError, match="read-only"):
        model.weights["fc.weight"][0, 0] = 1
    with pytest.raises(TypeError):
        model.weights["fc.weight"] = given["fc.weight"]


def test_an_onnx_file_is_not_called_damaged(tmp_path):
    net = dlfc.parse("network N { input vector(2); dense(2) }")
    net.compile().export(tmp_path / "net.onnx")
    with pytest.raises(dlfc.Error, match="is an ONNX model, and weights are a safetensors file"):
        net.compile(tmp_path / "net.onnx")
