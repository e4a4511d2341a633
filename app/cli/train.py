"""`dlfc train`"""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from dlfc.cli import learning, options, terminal
from dlfc.cli.progress import run_training
from dlfc.cli.train_options import train_options
from dlfc.cli.train_start import Start, earlier_run, new_start
from dlfc.compiler.files import write_whole
from dlfc.compiler.notation import counted, printable
from dlfc.compiler.program import Program
from dlfc.runtime.bound_weights import BoundWeights
from dlfc.runtime.class_names import DataNames
from dlfc.runtime.threads import this_machine
from dlfc.runtime.training import checkpoint, diagnosis
from dlfc.runtime.training.evaluation import evaluate
from dlfc.runtime.training.loop import State, Training, by_column
from dlfc.runtime.training.matching import matched, renumbered
from dlfc.runtime.training.settings import Settings
from dlfc.runtime.training.splits import limited, usual_validation, with_validation
from dlfc.runtime.weights import save_weights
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
    network = options.open_network(net, defines, outputs=written)
    learning.check_outputs(written, [init, Path(data)])
    program = network.program
    earlier = earlier_run(output, resume=resume, force=force)
    given = {name: value for name, value in hyperparameters.items() if value not in (None, ())}
    chosen = checkpoint.continued(earlier.options, given) if earlier else given
    limit, share = chosen.pop("limit", None), chosen.pop("validation", None)
    settings = Settings.of(**chosen)
    if earlier:
        start = Start(earlier.state, earlier.names)
    else:
        start = new_start(network, init, reset, settings.seed)

    targets = start.names.in_trained_order(target)
    dataset = learning.dataset_for(program, data, start.names, targets, ignore, pixels)
    if set(dataset.classes or ()) & set(start.names.classes or ()):
        advice = "to learn other classes, start the last layer afresh with --reset"
        dataset = renumbered(dataset, start.names.classes, advice)
    task, dataset = matched(program, dataset, settings.loss, every_class=True, asked=bool(target))
    names = DataNames(dataset.classes, dataset.columns, targets, task.objective.loss)
    pictures = learning.Pictures(program, task, dataset, confusion, boundary)
    samples = limited(dataset.train, limit)
    share = usual_validation(samples) if share is None else share
    run = asdict(settings) | {"lr": settings.rate, "loss": task.objective.loss}
    run |= {"limit": limit, "validation": share} | checkpoint.fingerprints(program, samples)
    run["start"] = [checkpoint.file_digest(init), sorted(reset)]
    if earlier:
        run["start"] = run["start"] if init or reset else earlier.options.get("start")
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
    terminal.note("\n".join(map(printable, _plan(program, training))))
    if dataset.held_out:
        terminal.note(f"another {len(dataset.test):,} are held out for `dlfc eval`")
    if samples.spans is not None:
        terminal.note("the parts follow each other in time, with gaps so that no two share a day")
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
