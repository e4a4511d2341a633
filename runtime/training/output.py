"""The two files of a run, its weights and its checkpoint, and keeping the work in them safe."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import (
    FileError,
    check_suffix,
    check_writable,
    file_errors,
    save_somewhere,
)
from dlfc.runtime.data.notes import note
from dlfc.runtime.training.checkpoint import (
    Checkpoint,
    checkpoint_path,
    file_digest,
    load_checkpoint,
    save_checkpoint,
)
from dlfc.runtime.training.loop import State
from dlfc.runtime.weights import SUFFIX, save_weights
from dlfc.runtime.weights.record import Record
from dlfc.runtime.weights.tensor_files import open_tensors


class PatientFile:
    """A file that is saved again and again. If one save fails, training goes on to the next."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._unsaved: Callable[[Path], object] | None = None

    def save(self, save: Callable[[Path], object]) -> None:
        try:
            save(self.path)
            self._unsaved = None
        except FileError as error:
            if not self._unsaved:
                note(f"{error.diagnostics[0].message}; training goes on, and will try again")
            self._unsaved = save

    def finish(self) -> Path:
        """A last try, under another name if need be. Returns where the newest version is."""
        save, self._unsaved = self._unsaved, None
        return save_somewhere(self.path, save) if save else self.path


class RunOutput:
    """It holds a lock from its making until `close`, so that no other run writes the same files."""

    def __init__(self, path: Path, *, resume: bool, force: bool) -> None:
        self.path, self.checkpoint_path = path, checkpoint_path(path)
        if not (resume and self.checkpoint_path.exists()):  # 0.1.0 took any name
            check_suffix(path, SUFFIX)
        for each in (path, self.checkpoint_path):
            check_writable(each)
        self._weights, self._checkpoint = PatientFile(path), PatientFile(self.checkpoint_path)
        self._lock = _locked(path)
        try:
            self.earlier = _earlier_run(path, resume=resume, force=force)
        except BaseException:
            self.close()
            raise

    def save(self, state: State, options: Mapping[str, Any], record: Record) -> None:
        def checkpoint(path: Path) -> None:
            save_checkpoint(path, Checkpoint(state, options, record, file_digest(self.path)))

        self._checkpoint.save(checkpoint)
        self._weights.save(partial(save_weights, state.result, record=record))

    def finish(self) -> None:
        """The weights must be saved in the end. The checkpoint is needed only to resume."""
        if (saved := self._weights.finish()) != self.path:
            raise FileError(f"cannot write {self.path}, so the trained weights are in {saved}")

    def close(self) -> None:
        if self._lock.is_locked:
            with suppress(OSError):  # Windows keeps a file that is open
                Path(self._lock.lock_file).unlink()
            self._lock.release()


def _locked(path: Path) -> Any:
    """The system drops this lock when its process ends, even by a kill."""
    from filelock import FileLock, Timeout  # only training should wait for this import

    real = Path(os.path.realpath(path))
    lock = FileLock(real.with_name(f".{real.name}.lock"), timeout=0, thread_local=False)
    with file_errors("write", path):
        try:
            lock.acquire()
        except Timeout:
            raise Error(
                f"another run is training {path} at this moment",
                help="choose another -o, or wait for it",
            ) from None
    return lock


def _earlier_run(output: Path, *, resume: bool, force: bool) -> Checkpoint | None:
    """The run to resume, if there is one. It refuses a run that would replace existing weights."""
    path = checkpoint_path(output)
    if resume and path.exists():
        earlier = load_checkpoint(path)
        _check_own_weights(earlier, output)
        return earlier
    if resume and output.exists():
        raise Error(
            f"there is no {path}, so the run cannot go on",
            help=f"start a new run from its weights: --init {output}, with another -o",
        )
    if resume:
        note(f"there is no {path} yet, so the run starts from the beginning")
    elif not force and (existing := next(filter(Path.is_file, (output, path)), None)):
        raise Error(
            f"{existing} exists, and training would replace it",
            help="choose another -o; or add --resume to go on with it, or --force to start again",
        )
    return None


def _check_own_weights(checkpoint: Checkpoint, output: Path) -> None:
    """Going on replaces `output`, so that must hold this run's last weights, or those before."""
    if file_digest(output) in (None, checkpoint.replaces):
        return
    last = checkpoint.state.result
    with open_tensors(output) as tensors:
        if set(tensors.keys()) == set(last) and all(
            np.array_equal(tensors.get_tensor(name), array) for name, array in last.items()
        ):
            return
    raise Error(
        f"{output} holds other weights than the run in {checkpoint_path(output)} left there",
        help=f"move it away to go on with that run; or start from it: --init {output}, another -o",
    )
