"""`dlfc train`"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from dlfc.cli import learning, options, terminal
from dlfc.cli.progress import run_training
from dlfc.cli.train_options import train_options
from dlfc.compiler.diagnostics import Error
from dlfc.compiler.files import write_whole
from dlfc.compiler.notation import counted, printable
from dlfc.compiler.program import Program
from dlfc.runtime.arrays import Array
from dlfc.runtime.bound_weights import BoundWeights
from dlfc.runtime.class_names import DataNames
from dlfc.runtime.data import load_dataset
from dlfc.runtime.initialization import untrained_weights
from dlfc.runtime.threads import this_machine
from dlfc.runtime.training import checkpoint, diagnosis
from dlfc.runtime.training.evaluation import evaluate
from dlfc.runtime.training.loop import State, Training, by_column
from dlfc.runtime.training.matching import matched
from dlfc.runtime.training.selection import weights_named
from dlfc.runtime.training.settings import Settings
from dlfc.runtime.training.splits import limited, usual_validation, with_validation
from dlfc.runtime.weights import WeightSource, load_weights, save_weights, stored_names
from dlfc.viz import plots
from dlfc.viz import training_report as report

FEW_STEPS = 200


@click.command("train")
@options.network_options
@learning.data_options
@click.option("-o", "--output", type=options.PATH, required=True, metavar="FILE.safetensors")
@train_options
@learning.picture_options
@options.optimize_option
@options.threads_option
def command(
    net: Path,
    defines: dict[str, str],
    data: str,
    target: tuple[str, ...],
    output: Path,
    init: Path | None,
    reset: tuple[str, ...],
    resume: bool,
    force: bool,
    history: Path | None,
    plot: Path | None,
    confusion: Path | None,
    boundary: Path | None,
    optimize: bool,
    threads: int | None,
    **hyperparameters: Any,
) -> None:
    """Train the weights. They are saved after each epoch."""
    sidecar = checkpoint.checkpoint_path(output)
    if plot:
        plots.check_plot_path(plot)
    written = [output, sidecar, history, plot, confusion, boundary]
    network = options.open_network(net, defines, outputs=written)
    learning.check_outputs(written, [init, Path(data)])
    program = network.program
    earlier = _earlier_run(output, sidecar, resume=resume, force=force)
    given = {name: value for name, value in hyperparameters.items() if value not in (None, ())}
    chosen = checkpoint.continued(earlier.options, given) if earlier else given
    limit, share = chosen.pop("limit", None), chosen.pop("validation", None)
    settings = Settings.of(**chosen)
    given_weights = init or (network.imported.weights if network.imported else None)
    start = (
        earlier.state
        if earlier
        else State(_first_weights(program, given_weights, reset, settings.seed))
    )

    known = () if reset else stored_names(init).columns or ()
    dataset = load_dataset(data, program, target=target, trained_on=known, tell=terminal.Notes())
    task, dataset = matched(program, dataset, settings.loss, every_class=True)
    pictures = learning.Pictures(program, task, dataset, confusion, boundary)
    samples = limited(dataset.train, limit)
    share = usual_validation(samples) if share is None else share
    run = asdict(settings) | {"lr": settings.rate, "loss": task.objective.loss}
    run |= {"limit": limit, "validation": share} | checkpoint.fingerprints(program, samples)
    if earlier:
        checkpoint.check_same_run(earlier.options, run, sidecar)

    def save(state: State) -> None:
        checkpoint.save_checkpoint(sidecar, checkpoint.Checkpoint(state, run))
        save_weights(state.result, output, DataNames(dataset.classes, dataset.columns))
        if history:
            write_whole(history, report.history_csv(state.history).encode())

    machine = this_machine(threads) if optimize else None
    training = Training(program, start, task, settings, *with_validation(samples, share), machine)
    terminal.note("\n".join(map(printable, _plan(program, training))))
    if earlier:
        save(start)  # a kill may have come between the files
    first_norms = diagnosis.gradient_norms(program, training)
    run_training(training, save, output)
    terminal.note(f"wrote {output}" + f" and {history}" * bool(history))

    trained = BoundWeights(program, training.state.result, machine)
    _draw(training, trained, plot, pictures, f"{program.name} on {Path(data).name}")
    lines = [*_outcome(training), ""]
    lines += report.gradient_lines(first_norms, diagnosis.gradient_norms(program, training))
    lines += report.dead_unit_lines(*diagnosis.dead_units(program, trained, training.train))
    terminal.show("\n".join(lines))


def _earlier_run(
    output: Path, sidecar: Path, *, resume: bool, force: bool
) -> checkpoint.Checkpoint | None:
    if resume and force:
        raise click.UsageError("--resume goes on with a run, and --force starts it again: give one")
    if resume and sidecar.exists():
        return checkpoint.load_checkpoint(sidecar)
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


def _first_weights(
    program: Program, init: WeightSource | None, reset: Sequence[str], seed: int
) -> dict[str, Array]:
    if reset and not init:
        raise click.UsageError("--reset needs --init: without it, every layer starts afresh")
    afresh = weights_named(program, reset)
    loaded = load_weights(program, init, without=afresh) if init else {}
    return untrained_weights(program, seed) | loaded if afresh or not init else loaded


def _plan(program: Program, training: Training) -> Iterator[str]:
    settings, objective = training.settings, training.task.objective
    trained = sum(array.size for array in training.backprop.parameters.weights.values())
    of_all = f" of {program.params:,}" * (trained != program.params)
    aside = f", and {len(training.validation):,} more for validation" if training.validation else ""
    samples = counted(len(training.train), "sample")
    yield f"{program.name}: {trained:,}{of_all} parameters on {samples}{aside}"

    loss = objective.loss + f" of `{next(iter(program.outputs))}`" * (len(program.outputs) > 1)
    if objective.reconstructs:
        loss += f" against its own input, after {objective.reconstructs.name}"
    full = training.steps_per_epoch == 1
    batches = "the full batch" if full else f"batches of {settings.batch_size}"
    yield f"{loss}; {settings.optimizer} at {settings.rate:g} on {batches}"
    if training.state.step:
        yield f"going on from step {training.state.step:,}"


def _draw(
    training: Training,
    trained: BoundWeights,
    plot: Path | None,
    pictures: learning.Pictures,
    title: str,
) -> None:
    state, task = training.state, training.task
    if plot:
        columns = by_column(state.history)
        plots.save_learning_curve(plot, columns, title=title, best_epoch=state.best_epoch or None)
        terminal.note(f"wrote {plot}")
    scores = trained.runner_for(task.objective.forward(pictures.program.graph))
    if pictures.confusion:
        part = "validation" if training.validation else "training"
        result = evaluate(scores, task, training.validation or training.train)
        pictures.save_confusion(result, f"{title} ({part})")
    pictures.save_boundary(scores, training.train, f"{title} (training)")


def _outcome(training: Training) -> Iterator[str]:
    state = training.state
    done = f"{counted(len(state.history), 'epoch')}, {counted(state.step, 'step')}"
    yield (
        f"Stopped after {done}: {training.stopped}." if training.stopped else f"Trained for {done}."
    )
    yield "Kept " + report.epoch_line(state.history[state.best_epoch - 1], len(state.history))
    if state.step < FEW_STEPS and not training.stopped:
        yield "That is few steps. If the loss is still falling, add --resume with more --epochs."
