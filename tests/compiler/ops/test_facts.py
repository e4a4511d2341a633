"""Every op and every layer states all its facts, and has the table entries that it needs."""

import inspect
from dataclasses import replace

import pytest

from dlfc.compiler import ops
from dlfc.compiler.autodiff.backward import RULES
from dlfc.compiler.export.onnx.mappings import MAPPINGS
from dlfc.compiler.ir import Op
from dlfc.compiler.ir.facts import Fusion, Scheduling
from dlfc.compiler.ir.program import Category, LayerFacts
from dlfc.compiler.layers import DEFINITIONS, definition_of
from dlfc.runtime.backends.plain import KERNELS
from dlfc.viz.style.theme import CATEGORY_COLORS
from support.graphs import BACKWARD_ONLY

EVERY = [each for each in vars(ops).values() if inspect.isclass(each) and issubclass(each, Op)]
FAMILIES = {base for each in EVERY for base in each.__bases__}
CONCRETE = [each for each in EVERY if each not in FAMILIES]

# By the passes, after autodiff and export:
MADE_FOR_NUMPY = {ops.Attention, ops.Fused, ops.Relayout, ops.Reverse}
MADE_FOR_NUMPY |= {ops.Angles, ops.Append, ops.CachedAttention, ops.ContinuedCell}
MADE_FOR_NUMPY |= {ops.Deinterleave, ops.Interleave, ops.LastSteps, ops.Rotate}
IN_NO_EXPORT = {
    ops.BatchSum,
    ops.ScatterAdd,
    ops.Sqrt,
    ops.Take,
    ops.TrainingBatchNorm,
}


def missing(op):
    """The facts and the table entries that an op lacks. A scheduled kernel is optional."""
    tables = [] if issubclass(op, ops.Leaf) else [KERNELS]
    if tables and op not in BACKWARD_ONLY | MADE_FOR_NUMPY:
        tables += [RULES] if op in IN_NO_EXPORT else [RULES, MAPPINGS]
    entries = {table.subject for table in tables if op not in table.functions}
    return entries | op.__abstractmethods__


@pytest.mark.parametrize("op", CONCRETE, ids=lambda op: op.__name__)
def test_an_op_lacks_nothing(op):
    assert not missing(op)


def test_an_op_that_has_only_a_shape_rule_is_found_out():
    class Forgetful(Op):
        def shape_rule(self, x):
            return x

    facts = {"macs", "reads", "caption", "scheduling"}
    assert missing(Forgetful) == facts | {"plain kernel", "gradient rule", "ONNX mapping"}
    with pytest.raises(TypeError, match=r"abstract.*caption.*macs.*reads.*scheduling"):
        Forgetful()
    with pytest.raises(TypeError, match="'bands' and 'passes'"):
        Scheduling(None, Fusion.NEVER)


def test_a_layer_cannot_be_defined_without_its_facts():
    with pytest.raises(TypeError, match="'effect', 'notation', and 'keeps_shape'"):
        LayerFacts(Category.DENSE)
    with pytest.raises(TypeError, match="units_axis"):
        replace(definition_of("dense").facts, units_axis=None)


@pytest.mark.parametrize("definition", DEFINITIONS.values(), ids=DEFINITIONS)
def test_a_layer_has_a_colour_and_can_be_written_in_an_equation(definition):
    notation = definition.facts.notation
    assert definition.category in CATEGORY_COLORS
    assert notation.symbol or notation.form in ("function", "matrix")
