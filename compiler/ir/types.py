"""What is known about a value before anything runs."""

from dataclasses import dataclass
from enum import Enum
from math import prod

from dlfc.compiler.base.notation import times

Shape = tuple[int, ...]

BYTES_PER_ELEMENT = {"float32": 4}


def along_channels(count: int, rank: int) -> Shape:
    """C×1×1: one number for each channel, in the shape that stretches over the channel's cells."""
    return (count, *[1] * (rank - 1))


class Layout(Enum):
    """The order of a value's axes in memory. Shapes always read C×H×W, whatever the layout."""

    PLAIN = "plain"  # N, C, H, W
    CHANNELS_LAST = "channels last"  # N, H, W, C
    BATCH_LAST = "batch last"  # H, W, C, N

    def order(self, rank: int) -> tuple[int, ...]:
        """The axes from outermost to innermost, where 0 is the batch and 1 the channels."""
        spatial = range(2, rank + 1)
        match self:
            case Layout.PLAIN:
                return (0, 1, *spatial)
            case Layout.CHANNELS_LAST:
                return (0, *spatial, 1)
            case Layout.BATCH_LAST:
                return (*spatial, 1, 0)


@dataclass(frozen=True, slots=True)
class TensorType:
    """`shape` leaves out the batch axis, whose size stays unknown until a batch is scheduled."""

    shape: Shape
    batched: bool = True
    layout: Layout = Layout.PLAIN
    dtype: str = "float32"

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        """Elements in one sample."""
        return prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.size * BYTES_PER_ELEMENT[self.dtype]

    def with_shape(self, shape: Shape) -> "TensorType":
        """Another shape, laid out the same way."""
        return TensorType(shape, self.batched, self.layout, self.dtype)

    def rearranged(self, shape: Shape, layout: Layout = Layout.PLAIN) -> "TensorType":
        """Another shape, laid out afresh."""
        return TensorType(shape, self.batched, layout, self.dtype)

    def __str__(self) -> str:
        sizes = times(("N", *self.shape) if self.batched else self.shape) or "scalar"
        return sizes if self.layout is Layout.PLAIN else f"{sizes} {self.layout.value}"
