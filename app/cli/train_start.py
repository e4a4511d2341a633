"""Where `dlfc train` starts: from nothing, from given weights, or from an earlier run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click

from dlfc.cli import terminal
from dlfc.compiler.base.diagnostics import Error
from dlfc.network import Network
from dlfc.runtime.training import checkpoint
from dlfc.runtime.training.loop import State
from dlfc.runtime.training.selection import weights_named
from dlfc.runtime.weights import load_weights, stored_names
from dlfc.runtime.weights.data_names import DataNames
from dlfc.runtime.weights.initialization import untrained_weights


@dataclass(frozen=True)
class Start:
    state: State
    names: DataNames  # those that its weights still depend on


def earlier_run(output: Path, *, resume: bool, force: bool) -> checkpoint.Checkpoint | None:
    sidecar = checkpoint.checkpoint_path(output)
    if resume and force:
        raise click.UsageError("--resume goes on with a run, and --force starts it again: give one")
    if resume and sidecar.exists():
        earlier = checkpoint.load_checkpoint(sidecar)
        checkpoint.check_own_weights(earlier, output)
        return earlier
    if resume and output.exists():
        raise Error(
            f"there is no {sidecar}, so the run cannot go on",
            help=f"start a new run from its weights: --init {output}, with another -o",
        )
    if resume:
        terminal.note(f"note: there is no {sidecar} yet, so the run starts from the beginning")
    elif not force and (existing := next(filter(Path.is_file, (output, sidecar)), None)):
        raise Error(
            f"{existing} exists, and training would replace it",
            help="choose another -o; or add --resume to go on with it, or --force to start again",
        )
    return None


def new_start(network: Network, init: Path | None, reset: Sequence[str], seed: int) -> Start:
    program = network.program
    source = init or (network.imported.weights if network.imported else None)
    if not source:
        if reset:
            raise click.UsageError("--reset needs --init: without it, every layer starts afresh")
        return Start(State(untrained_weights(program, seed)), DataNames())
    afresh = weights_named(program, reset)
    loaded = load_weights(program, source, without=afresh)
    names, in_order = stored_names(init) if init else network.names, list(program.weights)
    if set(in_order[:1]) <= set(afresh):  # a new first layer may read any columns
        names = replace(names, columns=None)
    if set(in_order[-1:]) <= set(afresh):  # and a new head may mean anything
        names = DataNames(columns=names.columns)
    return Start(State(untrained_weights(program, seed) | loaded if afresh else loaded), names)


def start_fingerprint(
    init: Path | None, reset: Sequence[str], earlier: checkpoint.Checkpoint | None
) -> object:
    """A resumed run need not name its start again, but may not name another."""
    if earlier and not init and not reset:
        return earlier.options.get("start")
    return [checkpoint.file_digest(init), sorted(reset)]
