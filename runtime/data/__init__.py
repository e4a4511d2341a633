"""Data: from a name or a path to batches in the shapes that a network takes.

1. `named` finds the set, and `formats/` reads its files into a `dataset.Dataset`.
2. `splits` holds out a test split. It does so before any network is known, so that every network
   is tested on the same samples.
3. `preparation` gives the samples the shapes of a network's inputs.

`source` takes all three steps for training, and `batches` takes 1 and 3 for `dlfc run`. `feeds`
checks the arrays of a Python caller, and `prices/` draws price charts to train on.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dlfc.compiler.ir.program import Program
from dlfc.runtime.data.notes import Tell, note

if TYPE_CHECKING:
    from dlfc.runtime.data.dataset import Dataset, SplitRule


def load_dataset(
    source: str,
    program: Program | None = None,
    *,
    target: Sequence[str] = (),
    ignore: Sequence[str] = (),
    trained_on: Sequence[str] = (),
    pixels: str | None = None,
    split_by: str | None = None,
    rule: "SplitRule | None" = None,
    tell: Tell = note,
) -> "Dataset":
    """All three steps, or without a `program` the first two. `ReadOptions` explains the options,
    and `pixels` is how a `tensor` input wants photos scaled."""
    # These bring NumPy and Pillow with them, which `dlfc summary` should not wait for.
    from dlfc.runtime.data.dataset import USUAL_RULE, ReadOptions
    from dlfc.runtime.data.named import read_data
    from dlfc.runtime.data.preparation import prepared
    from dlfc.runtime.data.splits import with_test_split

    options = ReadOptions(
        program,
        tuple(target),
        tuple(ignore),
        tuple(trained_on),
        split_by,
        rule or USUAL_RULE,
        tell=tell,
    )
    data = with_test_split(read_data(source, options), options)
    return prepared(data, options, pixels) if program else data
