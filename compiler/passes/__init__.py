"""The optimizer: passes from graph to graph, and the order in which they run.

A network is written to be understood, and a pass rewrites it to compute the same with less work.
Here every sample would be doubled before the dense layer. Doubling the weights once is cheaper:

>>> import dlfc
>>> net = dlfc.parse("network N { input vector(3); rescale(2) -> dense(2, bias=false) }")
>>> print(net.ir("fold_scaling"))
# rescale1 + dense1: the constant scale moves into the weights:  W·(x·s) = (W·s)·x
%0 = input() : N×3  # input
$0 = mul(@dense1.weight, 2) : 2×3  # rescale1 + dense1
%1 = dense(%0, $0) : N×2  # rescale1 + dense1
return output=%1

Each pass has the file of its name. They are built on `rewriter`, and some use `weight_algebra`.
`terms` lets a pass, or a gradient rule, write its nodes as arithmetic.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from importlib import import_module

from dlfc.compiler.base.collector import no_collection
from dlfc.compiler.ir import Graph
from dlfc.compiler.ir.graph import verify
from dlfc.compiler.passes.common_subexpressions import common_subexpressions
from dlfc.compiler.passes.dead_code import dead_code
from dlfc.compiler.passes.flatten_in_place import flatten_in_place
from dlfc.compiler.passes.flip_transposed import flip_transposed
from dlfc.compiler.passes.fold_batchnorm import fold_batchnorm
from dlfc.compiler.passes.fold_scaling import fold_scaling
from dlfc.compiler.passes.fuse_attention import fuse_attention
from dlfc.compiler.passes.fusion import fusion
from dlfc.compiler.passes.identities import identities
from dlfc.compiler.passes.layout import layout
from dlfc.compiler.passes.merge_padding import merge_padding
from dlfc.compiler.passes.merge_scaling import merge_scaling
from dlfc.compiler.passes.pool_first import pool_first
from dlfc.compiler.passes.rewriter import Rewrite, Rewriter
from dlfc.compiler.passes.sink_transposes import sink_transposes
from dlfc.compiler.passes.space_to_depth import space_to_depth
from dlfc.compiler.passes.split_batchnorm import split_batchnorm
from dlfc.compiler.passes.subpixel import subpixel
from dlfc.compiler.passes.widen_groups import widen_groups

Passes = dict[str, Callable[[Rewriter], Graph]]

# These help on any runtime. The ONNX export leaves after them.
PORTABLE: Passes = {
    "dead_code": dead_code,
    "identities": identities,
    "sink_transposes": sink_transposes,
    "common_subexpressions": common_subexpressions,
    "merge_padding": merge_padding,
    "merge_scaling": merge_scaling,
    "fold_batchnorm": fold_batchnorm,
    "fold_scaling": fold_scaling,
}

# Whatever these save in the forward graph, they save again in the backward one.
BEFORE_AUTODIFF: Passes = {"merge_padding": merge_padding, "pool_first": pool_first}


def for_numpy(samples_per_thread: int = 1) -> Passes:
    """These prepare the graph for dlfc's own kernels."""
    return {
        "split_batchnorm": split_batchnorm,
        "flip_transposed": flip_transposed,
        "subpixel": subpixel,
        "space_to_depth": space_to_depth,
        "widen_groups": widen_groups,
        "pool_first": pool_first,
        "fuse_attention": fuse_attention,
        "layout": partial(layout, samples_per_thread=samples_per_thread),
        "flatten_in_place": flatten_in_place,
        "fusion": fusion,
    }


def description_of(name: str) -> str:
    """The opening of the pass's own file: a sentence, then a before and after."""
    return import_module(f"{__name__}.{name}").__doc__ or ""


@dataclass(frozen=True)
class PassRecord:
    name: str
    before: Graph
    after: Graph
    rewrites: tuple[Rewrite, ...]
    refusals: tuple[Rewrite, ...]


@no_collection()
def run_passes(graph: Graph, passes: Passes, without: Collection[str] = ()) -> list[PassRecord]:
    records: list[PassRecord] = []
    for name, function in passes.items():
        rewriter = Rewriter(graph)
        after = graph if name in without else function(rewriter)
        if not records or _differ(graph, after):  # else it was verified after the pass before
            verify(after, f"the pass {name}")
        rewrites, refusals = _once(rewriter.rewrites), _once(rewriter.refusals)
        records.append(PassRecord(name, graph, after, rewrites, refusals))
        graph = after
    return records


def optimized(graph: Graph, passes: Passes, without: Collection[str] = ()) -> Graph:
    return run_passes(graph, passes, without)[-1].after


def _differ(a: Graph, b: Graph) -> bool:
    return (a.nodes, a.inputs, a.outputs) != (b.nodes, b.inputs, b.outputs)


def _once(rewrites: Iterable[Rewrite]) -> tuple[Rewrite, ...]:
    return tuple(dict.fromkeys(rewrites))
