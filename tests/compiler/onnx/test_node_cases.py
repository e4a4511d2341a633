"""ONNX's own test cases for the operators that we import, with their weights bound as constants."""

import re
import warnings
from collections import Counter

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

import dlfc
from dlfc.compiler.importer.onnx.call import OPERATORS
from support.networks import ROOT

MERGES = ("Add", "Sub", "Mul", "Sum", "Mean", "Concat")  # whose operands may all be branches

# The docs' reasons for a refusal, each with the words of its errors.
REASONS = {
    "Types other than float32": "not float32|only float32",
    "No batch axis": "not a batch of",
    "Work across the batch axis": "batch axis",
    "Three or more spatial axes": "spatial axes|more than two axes|channels×height×width",
    "Resizing that is not `upsample`": "only enlarges|interpolation|coordinate mode|proportions",
    "Training mode": "training mode",
    "Padding that wraps, or has another value than 0": "only with zeros",
    "Empty, reversed or scattered slices": "empty|backwards|one run|leaves \\w+ open",
    "Odd uses of `Clip`, `Max`, `Min`, `MatMul`, `PRelu`, `Pow` and `Softmax`": (
        "below high|not one number|not one matrix|more than one axis|no square|one element"
    ),
}


def cases():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        every = collect_testcases(None)
    for case in every:
        nodes = case.model.graph.node
        if len(nodes) == 1 and nodes[0].op_type in OPERATORS and "expanded" not in case.name:
            yield case


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def outcome(case, path):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    ((given, expected),) = case.data_sets
    if model.graph.node[0].op_type != "Split":  # masks, indices and statistics are not imported
        del model.graph.output[1:]
        expected = expected[:1]
    first, feeds = as_array(given[0]), []
    for described, value in zip(model.graph.input, map(as_array, given), strict=True):
        is_branch = model.graph.node[0].op_type in MERGES and np.ndim(value) == np.ndim(first)
        if not feeds or (is_branch and len(np.atleast_1d(value)) == len(np.atleast_1d(first))):
            feeds.append(value)
        else:
            model.graph.initializer.append(
                numpy_helper.from_array(np.asarray(value), described.name)
            )
    onnx.save(model, path)
    try:
        net = dlfc.load(path)
        models = [net.compile(optimize=each, threads=1) for each in (False, True)]
    except dlfc.Error as error:
        return next(
            (n for n, words in REASONS.items() if re.search(words, str(error))),
            f"{case.name}: {error}",
        )
    for each in models:
        results = each.outputs(dict(zip(net.program.inputs, feeds, strict=True))).values()
        for found, wanted in zip(results, map(as_array, expected), strict=True):
            wanted = wanted[:, np.newaxis] if wanted.ndim == 1 else wanted
            # ONNX's own relative tolerance, and float32's rounding where terms cancel to zero
            rounding = 1e-6 * np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(
                found, wanted, case.rtol, rounding, err_msg=case.name, strict=True
            )
    return "passed"


def test_each_passes_or_lies_outside_the_language(tmp_path):
    counts = Counter(outcome(case, tmp_path / "case.onnx") for case in cases())
    print(*counts.items(), sep="\n")
    assert set(counts) <= {"passed", *REASONS}
    assert counts["passed"] >= 150
    page = (ROOT / "docs" / "onnx.md").read_text(encoding="utf-8")
    if f"`onnx` {onnx.__version__}" in page:  # another release has other cases
        assert f"{counts.pop('passed')} pass" in page
        assert all(f"| {reason} | {count} |" in page for reason, count in counts.items())
