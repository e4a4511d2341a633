"""How long a run goes on.

Learning takes a number of steps, not of epochs. Ten epochs of 60,000 images are 9,000 steps, but
ten epochs of 100 rows are 20, and that is far too few. So unless the user gives a length, a small
set gets more epochs, and *early stopping* ends the run once the validation loss stops falling.
"""

from dataclasses import dataclass
from math import ceil

from dlfc.compiler.base.notation import counted
from dlfc.runtime.training.settings import Settings

FEWEST_EPOCHS = 10
MOST_EPOCHS, MOST_STEPS = 1_000, 10_000  # with early stopping
FIXED_EPOCHS, FIXED_STEPS = 500, 2_000  # without it, where more would overfit a small set
# Epochs beyond the fewest must fit in this many multiply-accumulates of the forward pass, which
# take a few minutes to train. A limit on the time would end each run at another step.
MOST_MACS = 2 * 10**12
PATIENCE_EPOCHS, PATIENCE_STEPS = 10, 500  # it waits for the longer of the two
# One odd sample among a few can make the untrained network look best. So with fewer validation
# samples than this, no epoch counts as the best until the network has had some steps to learn.
FEW_VALIDATION_SAMPLES, LEARNING_STEPS = 30, 100
# On a text, an epoch is cut short at these. It then takes about a minute at most.
TEXT_EPOCH_STEPS, TEXT_EPOCH_MACS = 200, 10**12


@dataclass(frozen=True)
class Length:
    steps: int  # at most
    steps_per_epoch: int
    patience: int | None  # in epochs; None without early stopping
    best_from_step: int = 0  # an epoch that ends before this step is not kept as the best

    @property
    def epochs(self) -> int:
        return ceil(self.steps / self.steps_per_epoch)

    def __str__(self) -> str:
        most = f"{counted(self.epochs, 'epoch')} ({counted(self.steps, 'step')})"
        if not self.patience:
            return f"for {most}"
        if self.patience >= self.epochs:
            return f"for {most}, keeping the best by the validation loss"
        waited = counted(self.patience, "epoch")
        return f"until the validation loss has not improved for {waited}; at most {most}"


def steps_in_text_epoch(steps_per_pass: int, macs_per_step: int) -> int:
    affordable = max(1, TEXT_EPOCH_MACS // max(macs_per_step, 1))
    return min(steps_per_pass, TEXT_EPOCH_STEPS, affordable)


def length_of(
    settings: Settings, steps_per_epoch: int, macs_per_epoch: int, validation_samples: int
) -> Length:
    if settings.epochs or settings.steps:
        by_epochs = settings.epochs and settings.epochs * steps_per_epoch
        steps = min(limit for limit in (by_epochs, settings.steps) if limit)
        return Length(steps, steps_per_epoch, settings.patience)

    def steps_within(most_epochs: int, most_steps: int) -> int:
        affordable = MOST_MACS // max(macs_per_epoch, 1)
        epochs = min(most_epochs, ceil(most_steps / steps_per_epoch), affordable)
        return max(epochs, FEWEST_EPOCHS) * steps_per_epoch

    # A schedule lowers the rate towards the end of the run, so it must know where that is.
    if not validation_samples or settings.schedule != "constant":
        return Length(steps_within(FIXED_EPOCHS, FIXED_STEPS), steps_per_epoch, settings.patience)
    steps = steps_within(MOST_EPOCHS, MOST_STEPS)
    if settings.patience:
        return Length(steps, steps_per_epoch, settings.patience)
    patience = max(PATIENCE_EPOCHS, ceil(PATIENCE_STEPS / steps_per_epoch))
    # A big network may end before those steps, and still needs a best epoch.
    learning = min(LEARNING_STEPS, steps // 2)
    few = validation_samples < FEW_VALIDATION_SAMPLES
    return Length(steps, steps_per_epoch, patience, learning if few else 0)
