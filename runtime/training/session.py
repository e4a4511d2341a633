"""One training run, from its data to its saved weights, for `dlfc train` and `Model.fit`."""

from collections.abc import Callable
from dataclasses import asdict, replace
from math import ceil
from pathlib import Path
from time import monotonic
from typing import Any

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import FileError, PathLike
from dlfc.compiler.ir.program import Program
from dlfc.compiler.schedule.plan import Target
from dlfc.runtime.data.dataset import Dataset, Split
from dlfc.runtime.data.hashes import digest_of
from dlfc.runtime.data.notes import note
from dlfc.runtime.data.ranges import check_ranges, ranges_of, sample_of
from dlfc.runtime.data.source import DataSource
from dlfc.runtime.data.splits import limited, usual_validation, with_validation
from dlfc.runtime.training import checkpoint
from dlfc.runtime.training.loop import OnStep, State, TrainingLoop
from dlfc.runtime.training.matching import matched
from dlfc.runtime.training.output import RunOutput
from dlfc.runtime.training.settings import Settings
from dlfc.runtime.training.unscaled_pixels import warn_of_unscaled_pixels
from dlfc.runtime.weights.record import Record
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
        on_state: Callable[[State, Record], None],
        *,
        output: PathLike | None = None,
        resume: bool = False,
        force: bool = False,
        **options: Any,
    ) -> None:
        self.program, self._on_state = program, on_state
        if resume and (force or output is None):
            raise Error("resume needs an output, and cannot be combined with force")
        self.output = (
            None if output is None else RunOutput(Path(output), resume=resume, force=force)
        )
        self._earlier = self.output.earlier if self.output else None
        try:
            self._set_up(start, data, machine, options)
        except BaseException:
            self.close()
            raise

    def _set_up(
        self,
        start: Start,
        source: DataSource | Dataset,
        machine: Target | None,
        given: dict[str, Any],
    ) -> None:
        program, earlier = self.program, self._earlier
        options = checkpoint.continued(earlier.options if earlier else {"seed": start.seed}, given)
        limit, validation = options.pop("limit", None), options.pop("validation", None)
        settings, known = Settings.of(**options), earlier.record if earlier else start.record
        task, self.data = matched(program, source, known, settings.loss, to_train=True)
        samples = limited(self.data.train, limit)
        self.record = self._new_record(known, start.record, samples, task.objective.loss)
        if validation is None:
            validation = usual_validation(samples) if self.data.name else 0
        if isinstance(validation, Split):
            task.check_fits(program, validation.targets)
            parts: tuple[Split, Split | None] = samples, validation
        else:
            parts = with_validation(samples, validation, self.record.rule)
        if self.output:
            chosen = asdict(settings) | {"lr": settings.rate, "loss": task.objective.loss}
            self._options = chosen | {"limit": limit} | self._identity(start, samples, validation)
            if earlier:
                checkpoint.check_same_run(
                    earlier.options, self._options, self.output.checkpoint_path
                )
        state = earlier.state if earlier else State(start.weights)
        self.loop = TrainingLoop(program, state, task, settings, *parts, machine)
        self.epochs = self.loop.length.epochs
        if not earlier:
            warn_of_unscaled_pixels(program, start, samples, bool(self.record.columns))

    def _new_record(self, known: Record, model: Record, samples: Split, loss: str) -> Record:
        """What the weights will remember of this run."""
        data, some = self.data, sample_of(samples)
        check_ranges(self.program, some, known.ranges, note)
        record = replace(known, split=known.rule, network=model.network, defines=model.defines)
        if data.name:
            record = replace(
                record,
                classes=data.classes,
                columns=data.columns,
                targets=data.targets,
                split=data.rule,
            )
        digest = digest_of(data.train) if data.held_out else None
        return replace(
            record, loss=loss, ranges=ranges_of(some), trained_on=digest, untrained=False
        )

    def close(self) -> None:
        """Let other runs have the output. `run` does this when it ends."""
        if self.output:
            self.output.close()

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
            if self.output and not isinstance(error, FileError):  # or else saving itself failed
                first = error.diagnostics[0]
                error.diagnostics[0] = replace(first, notes=(*first.notes, self._what_is_kept()))
            raise
        finally:
            self.close()

    def _run(self, on_step: OnStep, on_save: Callable[[], None]) -> None:
        loop = self.loop
        if self._earlier:  # it may have been killed between writing its two files
            self._on_state(loop.state, self.record)
            self._save()
        stride = 1 if self.epochs <= FEW_EPOCHS else ceil(self.epochs / SAVES_OF_MANY)
        saved, saved_at = loop.state, 0.0
        try:
            for state in loop.epochs(on_step):
                self._on_state(state, self.record)
                if len(state.history) % stride == 0 or monotonic() > saved_at + SAVE_EVERY:
                    self._save()
                    saved, saved_at = state, monotonic()
                    on_save()
        finally:
            if loop.state is not saved:
                self._save()
                on_save()
            if self.output:
                self.output.finish()

    def _save(self) -> None:
        if self.output:
            self.output.save(self.loop.state, self._options, self.record)

    def _what_is_kept(self) -> str:
        assert self.output
        state = self.loop.state
        if not state.step:
            return f"no epoch had finished, so {self.output.path} was not written"
        epoch = state.best_epoch or len(state.history)
        return f"{self.output.path} has the weights after epoch {epoch}"
