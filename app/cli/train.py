"""`dlfc train`"""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from dlfc.cli import datasets, options, terminal
from dlfc.cli.opening import open_network
from dlfc.cli.outputs import check_outputs
from dlfc.cli.pictures import Pictures, picture_options
from dlfc.cli.progress import run_training
from dlfc.cli.train_options import train_options
from dlfc.cli.train_start import Start, earlier_run, new_start, start_fingerprint
from dlfc.compiler.base.files import write_whole
from dlfc.compiler.base.notation import counted, printable
from dlfc.compiler.ir.program import Program
from dlfc.runtime.backends.bound_weights import BoundWeights
from dlfc.runtime.backends.scheduled.blas import this_machine
from dlfc.runtime.data.dataset import Dataset
from dlfc.runtime.training import checkpoint, diagnosis
from dlfc.runtime.training.evaluation import evaluate
from dlfc.runtime.training.loop import State, Training, by_column
from dlfc.runtime.training.matching import matched, renumbered
from dlfc.runtime.training.settings import Settings
from dlfc.runtime.training.splits import limited, usual_validation, with_validation
from dlfc.runtime.weights import save_weights
from dlfc.runtime.weights.data_names import DataNames
from dlfc.viz import plots
from dlfc.viz.reports import training as report

FEW_STEPS = 200


@click.command("train")
@options.network_options
@datasets.data_options
@click.option("-o", "--output", type=options.PATH, required=True, metavar="FILE.safetensors")
@train_options
@picture_options
@options.optimize_option
@options.threads_option
def command(
    net: Path,
    defines: dict[str, str],
    data: str,
    target: tuple[str, ...],
    ignore: tuple[str, ...],
    pixels: str | None,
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
    network = open_network(net, defines, outputs=written)
    check_outputs(written, [init, Path(data)])
    program = network.program
    earlier = earlier_run(output, resume=resume, force=force)
    settings, limit, share = _settings(hyperparameters, earlier)
    start = (
        Start(earlier.state, earlier.names)
        if earlier
        else new_start(network, init, reset, settings.seed)
    )

    targets = datasets.target_columns(target, start.names, data)
    dataset = datasets.dataset_for(program, data, start.names, targets, ignore, pixels)
    if set(dataset.classes or ()) & set(start.names.classes or ()):
        advice = "to learn other classes, start the last layer afresh with --reset"
        dataset = renumbered(dataset, start.names.classes, advice)
    task, dataset = matched(program, dataset, settings.loss, every_class=True, asked=bool(targets))
    names = DataNames(dataset.classes, dataset.columns, targets, task.objective.loss)
    pictures = Pictures(program, task, dataset, confusion, boundary)
    samples = limited(dataset.train, limit)
    share = usual_validation(samples) if share is None else share
    # All that the result depends on, by which --resume tells whether it is the same run.
    run = asdict(settings) | {"lr": settings.rate, "loss": task.objective.loss}
    run |= {"limit": limit, "validation": share} | checkpoint.fingerprints(program, samples)
    run["start"] = start_fingerprint(init, reset, earlier)
    if earlier:
        checkpoint.check_same_run(earlier.options, run, sidecar)

    def save(state: State) -> None:
        replaces = checkpoint.file_digest(output)
        checkpoint.save_checkpoint(sidecar, checkpoint.Checkpoint(state, run, names, replaces))
        save_weights(state.result, output, names)
        if history:
            write_whole(history, report.history_csv(state.history).encode())

    machine = this_machine(threads) if optimize else None
    parts = with_validation(samples, share)
    training = Training(program, start.state, task, settings, *parts, machine)
    terminal.note("\n".join(map(printable, _plan(program, training, dataset))))
    if earlier:
        save(start.state)  # a kill may have come between the files
    first_norms = diagnosis.gradient_norms(program, training)
    run_training(training, save, output)
    terminal.note(f"wrote {output}" + f" and {history}" * bool(history))

    trained = BoundWeights(program, training.state.result, machine)
    _draw(training, trained, plot, pictures, f"{program.name} on {Path(data).name}")
    lines = [*_outcome(training), ""]
    lines += report.gradient_lines(first_norms, diagnosis.gradient_norms(program, training))
    lines += report.dead_unit_lines(*diagnosis.dead_units(program, trained, training.train))
    terminal.show("\n".join(lines))


def _settings(
    options: Mapping[str, Any], earlier: checkpoint.Checkpoint | None
) -> tuple[Settings, int | None, float | None]:
    """With --limit and --validation, which choose the samples."""
    given = {name: value for name, value in options.items() if value not in (None, ())}
    chosen = checkpoint.continued(earlier.options, given) if earlier else given
    limit, share = chosen.pop("limit", None), chosen.pop("validation", None)
    return Settings.of(**chosen), limit, share


def _plan(program: Program, training: Training, dataset: Dataset) -> Iterator[str]:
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
    if dataset.held_out:
        yield f"another {len(dataset.test):,} are held out for `dlfc eval`"
    if dataset.train.spans is not None:
        yield "the parts follow each other in time, with gaps so that no two share a day"


def _draw(
    training: Training,
    trained: BoundWeights,
    plot: Path | None,
    pictures: Pictures,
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
