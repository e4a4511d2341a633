"""From the arguments that commands share to a network, and then to a model."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dlfc.cli import terminal
from dlfc.cli.outputs import protect_inputs
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import counted, times
from dlfc.compiler.ir.program import Layer
from dlfc.network import Network, load

if TYPE_CHECKING:
    from dlfc.model import Model


def open_network(
    net: Path,
    defines: dict[str, str],
    *,
    gaps_allowed: bool = False,
    outputs: Iterable[Path | None] = (),
) -> Network:
    """It also sees that none of the command's `outputs` would replace a file of the network's."""
    network = load(net, defines)
    for output in filter(None, outputs):
        protect_inputs(output, net, *network.data_files)
    if network.program.gaps and not gaps_allowed:
        *others, last = network.program.gaps
        raise Error.of([*others, replace(last, help="`summary` and `draw` can still show it")])
    terminal.show_diagnostics(network.warnings)
    return network


def bind_weights(network: Network, weights: Path | None, seed: int, **options: Any) -> "Model":
    model = network.compile(weights, seed=seed, **options)
    if weights is None and network.program.weights and not network.imported:
        terminal.note(f"note: no --weights, so the weights are untrained (seed {seed})")
    return model


def class_names(
    path: Path | None, model: "Model", wanted: Mapping[str, Layer]
) -> dict[str, list[str]]:
    """The names, for each result that has as many classes."""
    from dlfc.runtime.weights.class_names import read_class_names
    from dlfc.viz.reports.results import class_counts

    if path is None:
        return {}
    names = read_class_names(path)
    counts = class_counts(model.program, wanted, model.names.loss)
    fitting = {name: names for name, count in counts.items() if count == len(names)}
    if not fitting:
        shapes = " and ".join(times(layer.shape) for layer in wanted.values())
        raise Error(f"{path} has {counted(len(names), 'class name')}, but the result is {shapes}")
    return fitting


def export_model(model: "Model", path: Path) -> None:
    if not model.export(path):
        terminal.note("note: the network is too large to try, so the export was not checked")
