"""Showing a training run as it goes, and saving it epoch by epoch."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from time import monotonic

from rich import progress
from rich.console import Console

from dlfc.cli import terminal
from dlfc.compiler.base.diagnostics import Error
from dlfc.runtime.training.loop import State, Training
from dlfc.viz.reports.training import epoch_line

FEW_EPOCHS = 100  # up to this many, each is saved and shown
LINES_FOR_MANY = 20
SAVE_EVERY = 1.0  # seconds. Many quick epochs would spend all their time in saving


def run_training(training: Training, save: Callable[[State], None], output: Path) -> None:
    """However it ends, the last finished epoch has been saved."""
    try:
        _run(training, save)
    except KeyboardInterrupt:
        terminal.note(f"note: {_what_is_kept(training, output)}")
        raise
    except Error as error:
        if not isinstance(error.__cause__, OSError):  # else it may be the saving that failed
            first = error.diagnostics[0]
            notes = (*first.notes, _what_is_kept(training, output))
            error.diagnostics[0] = replace(first, notes=notes)
        raise


def _what_is_kept(training: Training, output: Path) -> str:
    if not training.state.step:
        return f"no epoch had finished, so {output} was not written"
    epoch = training.state.best_epoch or len(training.state.history)
    return f"{output} has the weights after epoch {epoch}"


def _run(training: Training, save: Callable[[State], None]) -> None:
    epochs = -(-training.total_steps // training.steps_per_epoch)
    stride = 1 if epochs <= FEW_EPOCHS else -(-epochs // LINES_FOR_MANY)
    saved, saved_at = training.state, 0.0
    with _bar() as bar:
        task = bar.add_task("", total=training.total_steps, completed=saved.step, loss=0.0)
        try:
            for state in training.epochs(lambda n, loss: bar.update(task, completed=n, loss=loss)):
                if len(state.history) % stride == 0 or monotonic() > saved_at + SAVE_EVERY:
                    save(state)
                    saved, saved_at = state, monotonic()
                    bar.console.out(epoch_line(state.history[-1], epochs), highlight=False)
        finally:
            if training.state is not saved:
                save(training.state)
                bar.console.out(epoch_line(training.state.history[-1], epochs), highlight=False)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        terminal.stop_notes()  # where rich would end the program


def _bar() -> progress.Progress:
    console = _Console(stderr=True)
    return progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("steps  loss {task.fields[loss]:#.4g}"),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,  # drawing it takes Python's lock from the threads that train
        disable=not console.is_terminal,
    )
