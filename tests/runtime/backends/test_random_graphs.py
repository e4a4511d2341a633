"""Seeded random networks on the scheduled path, the plain path and ONNX Runtime."""

import random
from functools import cache

import numpy as np
import pytest

import dlfc
from dlfc.compiler import ops
from dlfc.compiler.export.onnx.mappings import MAPPINGS
from dlfc.compiler.ir.facts import Algorithm
from dlfc.compiler.passes import PORTABLE, for_numpy
from dlfc.compiler.pipeline import first_round, pass_records
from dlfc.compiler.schedule.plan import Target
from dlfc.runtime.backends.constants import Constants
from dlfc.runtime.backends.scheduled import Executor
from dlfc.runtime.backends.scheduled.kernels.elementwise import ELEMENTWISE
from dlfc.runtime.backends.scheduled.kernels.job import DIRECT
from support.networks import assert_agree, exported, lively_weights, random_inputs, run_onnx
from support.random_programs import random_source
from support.random_sequences import random_sequence_source

SEEDS = range(230)
WIDE_WINDOWS = SEEDS[200:]


def wide_windows(seed):
    """A strided first layer and a depthwise one, larger than those of `random_source`."""
    pick = random.Random(seed).randint
    stride = pick(2, 4)
    return f"""network Wide {{
        input tensor(3, {pick(30, 70)}, {pick(30, 70)})
        conv(32, {pick(2 * stride + 1, 4 * stride)}, stride={stride}, padding={pick(0, 5)}) -> tanh
        conv(32, {pick(3, 9)}x{pick(3, 9)}, padding=[{pick(3, 5)}, {pick(3, 5)}], groups=32)
    }}"""


@cache
def case(seed):
    """Both kinds of BLAS and several thread counts are tried, whatever this machine has."""
    generator = random.Random(seed)
    source = wide_windows(seed) if seed in WIDE_WINDOWS else random_source(seed)
    net = dlfc.parse(source)
    plain = net.compile(lively_weights(net, seed), optimize=False)
    target = Target(generator.choice([1, 2, 3]), small_products=generator.random() < 0.5)
    executor = Executor(net.program.graph, Constants(plain.weights), target)
    return source, net, plain, executor, generator.choice([1, 1, 2, 3, 7, 70])


def schedule_of(seed):
    *_, executor, batch = case(seed)
    return executor.schedule(min(batch, executor.round))


@pytest.mark.parametrize("seed", SEEDS)
def test_all_three_agree(seed):
    source, net, plain, executor, batch = case(seed)
    inputs = random_inputs(net, batch, seed)
    expected = run_onnx(exported(plain), inputs)
    assert_agree(plain.outputs(inputs), expected, source)
    assert_agree(run_onnx(exported(net.compile(plain.weights)), inputs), expected, source)
    # A first call on NaN leaves it wherever a kernel might read memory that it has not written.
    executor({name: np.full_like(array, np.nan) for name, array in inputs.items()})
    assert_agree(executor(inputs), expected, source)


@pytest.mark.parametrize("seed", SEEDS[:60])
def test_running_gives_the_shapes_of_the_table(seed):
    _, net, plain, *_ = case(seed)
    results = plain.activations(random_inputs(net, batch=2))
    table = net.summary().to_dict()["layers"]
    assert [list(results[row["name"]].shape) for row in table] == [[2, *r["shape"]] for r in table]


@pytest.mark.parametrize("seed", SEEDS[:60])
def test_a_nan_stays_in_its_sample(seed):
    source, net, _, executor, batch = case(seed)
    inputs = random_inputs(net, batch + 1, seed)
    clean = executor(inputs)
    inputs["s0"][0] = np.nan
    for name, spoiled in executor(inputs).items():
        assert np.array_equal(spoiled[1:], clean[name][1:]), source


@pytest.mark.parametrize("seed", SEEDS)
def test_live_values_never_overlap(seed):
    """Lifetimes are worked out again here, from the steps alone."""
    schedule = schedule_of(seed)
    alive = {}
    steps = [(number, step) for number, stage in enumerate(schedule.stages) for step in stage.steps]
    for time, (stage, step) in enumerate(steps):
        for node in filter(schedule.buffers.__contains__, (step.node, *step.operands)):
            buffer = schedule.buffers[node]
            alive.setdefault(buffer, []).append(stage if buffer.shared else time)
            samples = schedule.batch if buffer.shared else schedule.stages[stage].tile
            assert buffer.size >= samples * node.type.bytes
            assert buffer.shared or steps[alive[buffer][0]][0] == stage
    for one, times in alive.items():
        for other, its_times in alive.items():
            together = times[0] <= its_times[-1] and its_times[0] <= times[-1]
            if one is not other and one.shared == other.shared and together:
                low, high = sorted((one, other), key=lambda buffer: buffer.offset)
                assert low.offset + low.size <= high.offset


def test_the_cases_reach_every_pass_and_kernel():
    schedules = [schedule_of(seed) for seed in SEEDS]
    graphs = [case(seed)[1].program.graph for seed in SEEDS]
    for seed in range(60):  # `test_random_sequences.py` runs these
        graphs.append(dlfc.parse(random_sequence_source(seed)).program.graph)
        schedules.append(first_round(graphs[-1], 4, Target()))
    steps = [step for schedule in schedules for step in schedule.steps]
    fired = {
        record.name
        for graph, schedule in zip(graphs, schedules, strict=True)
        for record in pass_records(graph, schedule.batch, schedule.target)
        if record.rewrites
    }
    assert fired == {*PORTABLE, *for_numpy()}
    assert {step.kernel.algorithm for step in steps} == set(Algorithm)
    used = {type(op) for step in steps for op in ops.Fused.of(step.node).ops}
    rewritten_away = {ops.Identity, ops.Dropout, ops.Sub, ops.Div}
    rewritten_away |= {ops.SplitHeads, ops.MatMul, ops.MaskedSoftmax, ops.MergeHeads}
    in_no_layer = {ops.Gather}
    exported_ops = {*DIRECT.functions, *ELEMENTWISE.functions} & {*MAPPINGS.functions}
    assert used >= (exported_ops | {ops.Relayout}) - rewritten_away - in_no_layer

    assert any(stage.tile * s.target.threads < s.batch for s in schedules for stage in s.stages)
    assert any(stage.split for schedule in schedules for stage in schedule.stages)
    assert any(piece.rows for step in steps for piece in step.pieces)
