"""Shape rules, and so the verifier, check dtypes and axes."""

from dataclasses import replace

import pytest

from dlfc.compiler import ops
from dlfc.compiler.ir import DType, Graph, Layout, Node, Origin, TensorType
from dlfc.compiler.ir.graph import InvalidGraphError, verify
from dlfc.compiler.ir.op import ShapeError

X = TensorType((3, 4))
INTEGERS = replace(X, dtype=DType.INT64)
FEATURES_LAST = replace(X, feature_axis=1)
POOL = ops.MaxPool(ops.Window((ops.WindowAxis(2),)))


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        (ops.Relu(), [INTEGERS], r"relu does not take \[int64\]"),
        (ops.Add(), [X, INTEGERS], r"add does not take \[float32, int64\]"),
        (ops.Dense(), [INTEGERS, TensorType((2, 4), batched=False)], "does not take"),
        (ops.Concat(0), [X, INTEGERS], "does not take"),
        (ops.Gather(0), [X, X], "does not take"),
        (ops.ScatterAdd(0), [X, INTEGERS, INTEGERS], "does not take"),
        (ops.Fused((ops.Relu(), ops.Add()), (1, 1)), [X, INTEGERS], "add does not take"),
        (ops.Add(), [X, FEATURES_LAST], "feature axes that line up"),
        (ops.Concat(0), [X, FEATURES_LAST], "equal other axes"),
        (ops.Concat(1), [X, TensorType((2, 4))], "equal other axes"),
        (ops.Gather(0), [X, replace(INTEGERS, shape=(1, 5))], "equal other axes"),
        (ops.Slice(2, 0, 1), [X], "an axis that exists"),
        (ops.Slice(0, 1, 3), [X], "a part of the input"),
        (ops.BatchNorm(1, 1e-5, 0.1), [X, *[TensorType((3,), batched=False)] * 4], "4 numbers"),
        (ops.BatchSum((1, 0)), [X], "in their order"),
        (ops.Reshape((12,), feature_axis=1), [X], "a feature axis that exists"),
        (POOL, [FEATURES_LAST], "channels first"),
    ],
)
def test_a_shape_rule_refuses(op, inputs, message):
    with pytest.raises(ShapeError, match=message):
        op.infer(inputs)


def test_the_verifier_checks_dtypes():
    x = Node(ops.Input("x", INTEGERS), (), INTEGERS, Origin(("x",)))
    for op, claimed, fault in [
        (ops.Relu(), INTEGERS, "wrong inputs: relu does not take"),
        (ops.Reshape((3, 4)), X, "has type N×3×4, but its shape rule gives N×3×4 int64"),
    ]:
        y = Node(op, (x,), claimed, x.origin)
        with pytest.raises(InvalidGraphError, match=fault):
            verify(Graph((x, y), {"x": x}, {"y": y}), "my pass")


def test_bytes_and_memory_order_follow_the_type():
    assert (X.bytes, INTEGERS.bytes) == (48, 96)
    assert X.with_layout(Layout.CHANNELS_LAST).memory_order == (0, 2, 1)
    assert FEATURES_LAST.with_layout(Layout.CHANNELS_LAST).memory_order == (0, 1, 2)
    assert str(FEATURES_LAST) == "N×3×4 features on axis 1"
