"""The hyperparameters of training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from math import cos, inf, pi
from numbers import Integral, Real
from typing import Any, Literal

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.notation import listed
from dlfc.compiler.base.spelling import did_you_mean

USUAL_RATES = {"adam": 1e-3, "adamw": 1e-3, "rmsprop": 1e-3, "sgd": 1e-2}
USUAL_WEIGHT_DECAY = 0.01
SCHEDULES = ("constant", "cosine")
CLASS_WEIGHTS = ("balanced",)
STATISTICS = ("measured", "moving")


@dataclass(frozen=True)
class Settings:
    epochs: int | None = None  # with neither this nor `steps`, `length.py` decides
    steps: int | None = None
    batch_size: int | Literal["full"] = 64
    optimizer: str = "adam"
    lr: float | None = None  # α
    bias_lr: float | None = None  # β; by default α
    momentum: float = 0.0
    weight_decay: float | None = None  # AdamW's λ
    schedule: str = "constant"
    warmup: int = 0  # the steps over which the rates rise to their full value
    clip_norm: float | None = None  # a longer gradient is scaled down to this norm
    l1: float = 0.0
    l2: float = 0.0
    tolerance: float = 0.0  # stop when the gradient's norm is below it
    patience: int | None = None  # stop after this many epochs without a better validation loss
    freeze: Sequence[str] = ()
    statistics: str = "measured"  # batch norm's: after each epoch, or PyTorch's moving average
    loss: str | None = None
    class_weights: str | None = None  # `balanced` makes a rare class count as much as a common one
    seed: int = 0

    @staticmethod
    def of(**options: Any) -> "Settings":
        known = [field.name for field in fields(Settings)]
        for name in options.keys() - known:
            advice = did_you_mean(name, known) or f"the settings are {listed(known, most=99)}"
            raise Error(f"training has no setting `{name}`", help=advice)
        return Settings(**options)

    def __post_init__(self) -> None:
        for names, expected, allowed in _CHECKS:
            for name in names.split():
                value = getattr(self, name)
                if value is not getattr(Settings, name) and not allowed(value):
                    raise Error(f"{name} must be {expected}, but it is {value!r}")
        if self.momentum and self.optimizer != "sgd":
            raise Error(
                f"{self.optimizer} has no setting for momentum",
                help="use the optimizer sgd with it; adam has a momentum of its own",
            )
        if self.weight_decay and self.optimizer != "adamw":
            raise Error(
                f"{self.optimizer} has no weight decay",
                help="use the optimizer adamw with it, or the penalty l2 in its place",
            )

    @property
    def rate(self) -> float:
        return USUAL_RATES[self.optimizer] if self.lr is None else self.lr

    @property
    def bias_rate(self) -> float:
        return self.rate if self.bias_lr is None else self.bias_lr

    @property
    def decay(self) -> float:
        if self.optimizer != "adamw":
            return 0.0
        return USUAL_WEIGHT_DECAY if self.weight_decay is None else self.weight_decay

    def rate_factor(self, step: int, total_steps: int) -> float:
        """What the rates are multiplied by at a step, which counts from 1.

        It rises in a line to 1 during the warm-up. From there, the cosine ½(1 + cos πp) falls
        smoothly to 0 as the progress p goes from 0 to 1.
        """
        if step <= self.warmup:
            return step / self.warmup
        if self.schedule == "constant":
            return 1.0
        progress = (step - 1 - self.warmup) / (total_steps - self.warmup)
        return (1 + cos(pi * progress)) / 2


def _whole(value: object, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def _below(value: object, limit: float) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < limit


_CHECKS: list[tuple[str, str, Callable[[Any], bool]]] = [
    ("epochs steps patience", "a positive whole number", lambda v: _whole(v, 1)),
    ("seed warmup", "a whole number from 0", lambda v: _whole(v, 0)),
    ("batch_size", "a positive whole number or `full`", lambda v: v == "full" or _whole(v, 1)),
    ("optimizer", listed(USUAL_RATES, "or"), lambda v: v in tuple(USUAL_RATES)),
    ("schedule", listed(SCHEDULES, "or"), lambda v: v in SCHEDULES),
    ("statistics", listed(STATISTICS, "or"), lambda v: v in STATISTICS),
    ("class_weights", "`balanced`", lambda v: isinstance(v, str) and v in CLASS_WEIGHTS),
    ("lr bias_lr l1 l2 weight_decay tolerance", "a number from 0", lambda v: _below(v, inf)),
    ("clip_norm", "a number above 0", lambda v: _below(v, inf) and v > 0),
    ("momentum", "at least 0 and below 1", lambda v: _below(v, 1)),
    ("freeze", "a list of layers' names", lambda v: isinstance(v, list | tuple)),
]
