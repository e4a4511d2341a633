"""Training data: named sets and users' files, fitted to a network.

Reading (`reading.read_source`) needs no network. Fitting (`fitting.fitted`) gives the samples the
shapes of a network's inputs, and `splitting.as_dataset` sees that there is a test split.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dlfc.compiler.ir.program import Program
from dlfc.runtime.data.notes import Tell

if TYPE_CHECKING:
    from dlfc.runtime.data.dataset import Dataset

__all__ = ["load_dataset"]


def load_dataset(
    source: str,
    program: Program,
    *,
    target: Sequence[str] = (),
    ignore: Sequence[str] = (),
    trained_on: Sequence[str] = (),
    pixels: str | None = None,
    tell: Tell,
) -> "Dataset":
    """A named set or a path. In a CSV file, `target` names the columns to predict, `ignore` those
    to leave out, and `trained_on` those that some weights expect. `pixels` is how a `tensor` wants
    photos scaled. `tell` hears how the data was read."""
    # The readers bring Pillow with them, which those who want only `dataset` should not wait for.
    from dlfc.runtime.data.fitting import fitted
    from dlfc.runtime.data.reading import read_source
    from dlfc.runtime.data.splitting import as_dataset

    data = read_source(
        source,
        target=target,
        ignore=ignore,
        trained_on=trained_on,
        input_names=list(program.inputs),
        tell=tell,
    )
    return as_dataset(source, fitted(source, data, program, tell, pixels))
