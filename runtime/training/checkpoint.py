"""`FILE.resume`: all that it takes to go on training where a run stopped.

It is a safetensors file that stands alone. It is written before the weights file, and each is
written whole or not at all, so a kill at any moment leaves a finished epoch in both.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dlfc.compiler.diagnostics import Error
from dlfc.compiler.program import Program
from dlfc.runtime.data.dataset import Split
from dlfc.runtime.tensor_files import open_tensors, write_tensors
from dlfc.runtime.training.loop import State

RUN_KEY = "dlfc.run"
FINGERPRINTED = {"network": "another network", "data": "other data"}
LENGTH = ("epochs", "steps")
SAMPLED = 64  # the samples that go into the fingerprint of a data set


@dataclass(frozen=True)
class Checkpoint:
    state: State
    options: Mapping[str, Any]  # all that the result depends on, by name


def checkpoint_path(weights: Path) -> Path:
    return weights.with_name(f"{weights.name}.resume")


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    state = checkpoint.state
    groups: dict[str, Mapping[Any, np.ndarray]] = {
        "weights": state.weights,
        "best": state.best or {},
        "optimizer": dict(enumerate(state.optimizer)),
    }
    tensors = {f"{group}/{n}": a for group, arrays in groups.items() for n, a in arrays.items()}
    history = [row for row in state.history if row["step"] <= state.step]
    run = {"step": state.step, "best_epoch": state.best_epoch, "history": history}
    write_tensors(path, tensors, {RUN_KEY: json.dumps({**run, "options": checkpoint.options})})


def load_checkpoint(path: Path) -> Checkpoint:
    groups: dict[str, dict[str, np.ndarray]] = {"weights": {}, "best": {}, "optimizer": {}}
    with open_tensors(path) as tensors:
        try:
            run = json.loads(tensors.metadata()[RUN_KEY])
            for key in tensors.keys():  # noqa: SIM118
                group, _, name = key.partition("/")
                groups[group][name] = tensors.get_tensor(key)
            optimizer = tuple(array for _, array in sorted(groups["optimizer"].items()))
            best = groups["best"] or None
            state = State(
                groups["weights"], optimizer, run["step"], run["history"], best, run["best_epoch"]
            )
            return Checkpoint(state, run["options"])
        except (KeyError, TypeError, ValueError):
            raise Error(f"{path} is damaged, or was not written by `dlfc train`") from None


def fingerprints(program: Program, split: Split) -> dict[str, str]:
    """They come from what the user wrote, so that a later dlfc finds the same."""
    layers = [
        (a.name, a.call, [source.name for source in a.sources]) for a in program.layers.values()
    ]
    network = hashlib.sha256(json.dumps([layers, list(program.outputs)]).encode()).hexdigest()
    return {"network": network, "data": _data_fingerprint(split)}


def _data_fingerprint(split: Split) -> str:
    """Of every target and a few samples, so that it is quick for a folder of a million images."""
    digest = hashlib.sha256(str(len(split)).encode())
    some = split.part(slice(None, None, -(-len(split) // SAMPLED))).arrays().values()
    for array in (*some, *([] if split.targets is None else [split.targets])):
        digest.update(np.ascontiguousarray(array, np.float32).data)
    return digest.hexdigest()


def continued(stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A resumed run's options: those given now, and the stored ones for the rest."""
    dropped = {*FINGERPRINTED, *(LENGTH if given.keys() & LENGTH else ())}
    return {name: value for name, value in stored.items() if name not in dropped} | dict(given)


def check_same_run(stored: Mapping[str, Any], now: Mapping[str, Any], path: Path) -> None:
    """A run may be made longer, unless its learning rate follows from its length."""
    free = () if stored.get("schedule") == "cosine" else LENGTH
    for name, value in json.loads(json.dumps(now)).items():
        if name in free or stored.get(name) == value:
            continue
        option, was = f"--{name.replace('_', '-')}", stored.get(name)
        difference = f"{option} {was}" if was not in (None, []) else f"no {option}"
        raise Error(
            f"{path} is from a run with {FINGERPRINTED.get(name, difference)}",
            help="resume it as it was, or start a new run from its weights with --init",
        )
