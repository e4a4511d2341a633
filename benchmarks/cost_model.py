"""How much slower the cost model's choice for a layer is than the best one.

`python benchmarks/cost_model.py` fits new constants for compiler/schedule/rates.py, on other layers
than those of the check.
"""

import random
from dataclasses import dataclass, fields, replace
from math import ceil
from statistics import median
from unittest.mock import patch

import numpy as np
from contenders import THREADS
from scipy.optimize import least_squares

import dlfc
from dlfc.compiler.ops import Fused, Linear
from dlfc.compiler.passes import PORTABLE, optimized
from dlfc.compiler.schedule import choice, costs, scheduler
from dlfc.compiler.schedule.rates import Rates
from dlfc.compiler.schedule.workload import Workload, workload_of
from dlfc.runtime.backends.constants import Constants
from dlfc.runtime.backends.scheduled import Executor
from dlfc.runtime.backends.scheduled.threads import this_machine

FIT_SEEDS, CHECK_SEEDS = range(1000, 1080), range(60)
MOST_MACS, MOST_ELEMENTS = 6e8, 3e6  # of a batch, so that one call takes milliseconds
FINALISTS = 4


def random_layer(seed):
    """The source of one layer with its activation, and a batch size."""
    pick = random.Random(seed).choice
    size = pick([7, 8, 13, 14, 16, 28, 32, 55, 56, 112])
    widths = [c for c in (16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512) if c * size <= 7200]
    channels, filters, kernel = pick(widths), pick(widths), pick([3, 3, 5])
    image, after = f"tensor({channels}, {size}, {size})", pick(["relu", "relu", "silu"])
    each = "padding=same, groups=channels"
    input, layer = [
        (image, f"conv({filters}, 3, padding=1) -> relu"),
        (image, f"conv({channels}, 3, padding=1) -> {pick(['relu', 'relu -> maxpool(2)'])}"),
        (image, f"conv({filters}, {kernel}, padding=same, stride={pick([1, 2])}) -> {after}"),
        (image, f"conv({4 * filters}, 1) -> {after}"),
        (
            image,
            f"conv({channels}, {kernel}, stride={pick([1, 1, 2])}, {each}) -> {after}",
        ),
        (image, f"conv({channels}, 3, padding=1, groups={channels // 8}) -> relu"),
        (f"tensor({channels}, {size * 8})", f"conv({filters}, {kernel}, padding=same) -> relu"),
        (f"sequence({size * 8}, {channels * 2})", f"dense({filters * 4}) -> gelu"),
    ][seed % 8]
    net = dlfc.parse(f"network Layer {{ input {input}; {layer} }}")
    largest = max(node.type.size for node in net.program.graph.nodes if node.batched)
    fitting = min(MOST_MACS / net.summary().macs, MOST_ELEMENTS / largest)
    return net, max(b for b in (2, 4, 8, 16, 32, 64) if b <= max(fitting, 2))


@dataclass(eq=False)
class Candidate:
    """One way to run a layer: so many samples to a tile, with this kernel and these bands."""

    work: Workload
    batch: int
    tile: int
    choice: choice.Choice
    seconds: float = np.inf

    def estimate(self, target):
        waves = costs.waves(ceil(self.batch / self.tile), target.threads)
        return waves * choice.wave_cost(self.work, self.choice, self.tile, 1, target) * 1e-9


def is_the_layer(node):
    return node.batched and isinstance(Fused.of(node).ops[0], Linear)


def candidates(net, batch, target):
    graph = optimized(net.program.graph, PORTABLE | scheduler.numpy_passes(batch, target))
    work = workload_of(next(filter(is_the_layer, graph.nodes)), ())
    tiles = [x.tile for x in scheduler.modes(batch, target) if x.tile <= batch // target.threads]
    return [
        Candidate(work, batch, tile, each)
        for tile in tiles
        for each in choice.options(work, tile, 1, 1, target)
        if ceil(work.height / each.band) <= 16
    ]


def timer(net, constants, x, target, candidate):
    """A function that runs the layer in this way, and gives the seconds of that step alone."""
    usual = choice.choose

    def forced(work, *arguments):
        return candidate.choice if work == candidate.work else usual(work, *arguments)

    executor = Executor(net.program.graph, constants, target)
    modes = [scheduler.Mode(candidate.tile)]
    with patch.object(choice, "choose", forced), patch.object(scheduler, "modes", lambda *_: modes):
        executor({"input": x})

    def run():
        timings = []
        executor({"input": x}, timings)
        return sum(t for step, t in timings if is_the_layer(step.node) and not step.output)

    return run


def timed(seed, target, most=None, turns=1):
    """The layer, its candidates with rough times, and a way to time each again."""
    net, batch = random_layer(seed)
    constants = Constants(net.compile().weights)
    x = np.random.default_rng(0).standard_normal((batch, *net.program.inputs["input"].shape), "f")
    found = sorted(candidates(net, batch, target), key=lambda each: each.estimate(target))
    if most and len(found) > most:  # the likely ones, and some of the others
        found = found[: most // 2] + random.Random(seed).sample(found[most // 2 :], most // 2)
    kept = []  # a packed weight lasts only as long as something uses it
    for each in found * turns:
        kept = [*kept[-3:], run := timer(net, constants, x, target, each)]
        each.seconds = min(each.seconds, *(run() for _ in range(4)))
    return net, found, lambda each: timer(net, constants, x, target, each)


def regret(seed, target):
    """The quickest few are timed again, in turns, so that no lucky timing is taken for the best."""
    net, found, timer_of = timed(seed, target)
    finalists = dict.fromkeys([found[0], *sorted(found, key=lambda x: x.seconds)[:FINALISTS]])
    runs = list(map(timer_of, finalists))
    rounds = [[(run(), run())[1] for run in runs] for _ in range(15)]
    chosen, *others = map(median, zip(*rounds, strict=True))
    name = " -> ".join(layer.call for layer in net.program.layers.values())
    figures = {"options": len(found), "regret": chosen / min(chosen, *others)}
    return f"{name}:{found[0].batch}", figures


def fitted(layers, target):
    """The rates that explain the timings best, as ratios. The quick candidates count most."""
    names = [x.name for x in fields(Rates) if x.name not in ("lanes", "call", "fetch", "spill")]

    def rates_of(logs):
        return replace(target.rates, **dict(zip(names, np.exp(logs).tolist(), strict=True)))

    def errors(logs):
        trial, found = replace(target), []
        vars(trial)["rates"] = rates_of(logs)
        for layer in layers:
            seconds = np.array([each.seconds for each in layer])
            ratios = np.log([each.estimate(trial) for each in layer] / seconds)
            weights = (seconds.min() / seconds) ** 2
            offset = np.average(ratios, weights=weights)  # it changes no ranking, so it counts less
            found += [(ratios - 0.8 * offset) * weights / np.sqrt(weights.sum())]
        return np.concatenate([*found, 0.02 * (logs - start)])

    start = np.log([getattr(target.rates, name) for name in names])
    return rates_of(least_squares(errors, start, max_nfev=25).x)


def regrets():
    return dict(regret(seed, this_machine(THREADS)) for seed in CHECK_SEEDS)


if __name__ == "__main__":
    machine = this_machine(THREADS)
    print(fitted([timed(seed, machine, most=24, turns=3)[1] for seed in FIT_SEEDS], machine))
