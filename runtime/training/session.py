"""One training run, from its data to its saved weights, for `dlfc train` and `Model.fit`."""

from collections.abc import Callable
from dataclasses import asdict, replace
from math import ceil
from pathlib import Path
from time import monotonic
from typing import Any

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import PathLike, check_writable
from dlfc.compiler.ir.program import Program
from dlfc.compiler.schedule.plan import Target
from dlfc.runtime.data.dataset import Dataset, Split
from dlfc.runtime.data.notes import note
from dlfc.runtime.data.source import DataSource
from dlfc.runtime.data.splits import limited, usual_validation, with_validation
from dlfc.runtime.training import checkpoint
from dlfc.runtime.training.loop import OnStep, State, TrainingLoop
from dlfc.runtime.training.matching import matched
from dlfc.runtime.training.settings import Settings
from dlfc.runtime.weights import save_weights
from dlfc.runtime.weights.data_names import DataNames
from dlfc.runtime.weights.start import Start

FEW_EPOCHS = 100  # up to this many, each epoch is saved
SAVES_OF_MANY = 20  # a longer run is saved at least this often
SAVE_EVERY = 1.0  # seconds. Saving each of many quick epochs would take longer than training


class TrainingSession:
    """Making one loads the data and checks everything. Nothing is trained or saved until `run`.

    `on_state` is called with the weights of each finished epoch. `options` are `limit`,
    `validation` and the `Settings`.
    """

    def __init__(
        self,
        program: Program,
        start: Start,
        data: DataSource | Dataset,
        machine: Target | None,
        on_state: Callable[[State, DataNames], None],
        *,
        output: PathLike | None = None,
        resume: bool = False,
        force: bool = False,
        **options: Any,
    ) -> None:
        self.program, self._on_state = program, on_state
        self.output = None if output is None else Path(output)
        self._earlier = earlier = self._earlier_run(resume, force)
        options = checkpoint.continued(
            earlier.options if earlier else {"seed": start.seed}, options
        )
        limit, validation = options.pop("limit", None), options.pop("validation", None)
        settings, known = Settings.of(**options), earlier.names if earlier else start.names

        task, data = matched(program, data, known, settings.loss, to_train=True)
        names = DataNames(data.classes, data.columns, data.targets) if data.name else known
        self.data, self.names = data, replace(names, loss=task.objective.loss)
        samples = limited(data.train, limit)
        if validation is None:
            validation = usual_validation(samples) if data.name else 0
        if isinstance(validation, Split):
            task.check_fits(program, validation.targets)
            parts: tuple[Split, Split | None] = samples, validation
        else:
            parts = with_validation(samples, validation)

        if self.output:
            chosen = asdict(settings) | {"lr": settings.rate, "loss": task.objective.loss}
            self._options = chosen | {"limit": limit} | self._identity(start, samples, validation)
            if earlier:
                path = checkpoint.checkpoint_path(self.output)
                checkpoint.check_same_run(earlier.options, self._options, path)
        state = earlier.state if earlier else State(start.weights)
        self.loop = TrainingLoop(program, state, task, settings, *parts, machine)
        self.epochs = ceil(self.loop.total_steps / self.loop.steps_per_epoch)

    def _earlier_run(self, resume: bool, force: bool) -> checkpoint.Checkpoint | None:
        if resume and (force or not self.output):
            raise Error("resume needs an output, and cannot be combined with force")
        if not self.output:
            return None
        for path in (self.output, checkpoint.checkpoint_path(self.output)):
            check_writable(path)
        return checkpoint.earlier_run(self.output, resume=resume, force=force)

    def _identity(self, start: Start, samples: Split, validation: float | Split) -> dict[str, Any]:
        """What the result depends on besides the settings, so that resuming can compare it."""
        origin: object = [checkpoint.file_digest(start.file), sorted(start.reset)]
        if self._earlier and not start.file and not start.reset:
            origin = self._earlier.options.get("start")  # a resumed run need not name it again
        given = isinstance(validation, Split) and checkpoint.data_fingerprint(validation)
        return {
            "validation": f"(x, labels) with the hash {given[:12]}" if given else validation,
            **checkpoint.fingerprints(self.program, samples),
            "start": origin,
        }

    def run(
        self,
        on_step: OnStep = lambda step, loss: None,
        on_save: Callable[[], None] = lambda: None,
    ) -> None:
        """Train to the end. However it ends, the last finished epoch has been saved."""
        try:
            self._run(on_step, on_save)
        except KeyboardInterrupt:
            if self.output:
                note(self._what_is_kept())
            raise
        except Error as error:
            # After an OSError it may be the saving itself that failed.
            if self.output and not isinstance(error.__cause__, OSError):
                first = error.diagnostics[0]
                error.diagnostics[0] = replace(first, notes=(*first.notes, self._what_is_kept()))
            raise

    def _run(self, on_step: OnStep, on_save: Callable[[], None]) -> None:
        loop = self.loop
        if self._earlier:  # it may have been killed between writing its two files
            self._on_state(loop.state, self.names)
            self._save()
        stride = 1 if self.epochs <= FEW_EPOCHS else ceil(self.epochs / SAVES_OF_MANY)
        saved, saved_at = loop.state, 0.0
        try:
            for state in loop.epochs(on_step):
                self._on_state(state, self.names)
                if len(state.history) % stride == 0 or monotonic() > saved_at + SAVE_EVERY:
                    self._save()
                    saved, saved_at = state, monotonic()
                    on_save()
        finally:
            if loop.state is not saved:
                self._save()
                on_save()

    def _save(self) -> None:
        if self.output:
            state, replaces = self.loop.state, checkpoint.file_digest(self.output)
            stored = checkpoint.Checkpoint(state, self._options, self.names, replaces)
            checkpoint.save_checkpoint(checkpoint.checkpoint_path(self.output), stored)
            save_weights(state.result, self.output, self.names)

    def _what_is_kept(self) -> str:
        state = self.loop.state
        if not state.step:
            return f"no epoch had finished, so {self.output} was not written"
        return f"{self.output} has the weights after epoch {state.best_epoch or len(state.history)}"
