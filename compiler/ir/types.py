"""What is known about a value before anything runs. Axes are counted without the batch."""

from dataclasses import dataclass, replace
from enum import Enum
from math import prod

from dlfc.compiler.base.notation import times

Shape = tuple[int, ...]


def along_axis(count: int, axis: int, rank: int) -> Shape:
    """The shape, such as C×1×1, in which one axis's numbers broadcast over all the other axes."""
    return (count, *[1] * (rank - axis - 1))


class DType(Enum):
    """The type of each element, under NumPy's name for it."""

    FLOAT32 = "float32"
    INT64 = "int64"  # indices, such as class numbers

    @property
    def bytes(self) -> int:
        return {DType.FLOAT32: 4, DType.INT64: 8}[self]


class Layout(Enum):
    """The order of a value's axes in memory. Its shape reads the same, whatever the layout."""

    PLAIN = "plain"  # an image lies as N, C, H, W
    CHANNELS_LAST = "channels last"  # N, H, W, C
    BATCH_LAST = "batch last"  # H, W, C, N


@dataclass(frozen=True, slots=True)
class TensorType:
    """`shape` leaves out the batch axis, whose size stays unknown until a batch is scheduled."""

    shape: Shape
    batched: bool = True
    layout: Layout = Layout.PLAIN
    dtype: DType = DType.FLOAT32
    feature_axis: int = 0  # the axis of an image's channels, or of a vector's values

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        """Elements in one sample."""
        return prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.size * self.dtype.bytes

    @property
    def features(self) -> int:
        return self.shape[self.feature_axis]

    @property
    def is_sequence(self) -> bool:
        """Steps first and features last: T×D. A plain tensor of two axes has its channels first."""
        return self.rank == 2 and self.feature_axis == 1

    @property
    def memory_order(self) -> Shape:
        """The axes of a batch's array from outermost to innermost. Here 0 is the batch."""
        features = self.feature_axis + 1
        others = [axis for axis in range(1, self.rank + 1) if axis != features]
        match self.layout:
            case Layout.PLAIN:
                return tuple(range(self.rank + 1))
            case Layout.CHANNELS_LAST:
                return (0, *others, features)
            case Layout.BATCH_LAST:
                return (*others, features, 0)

    def with_shape(self, shape: Shape) -> "TensorType":
        return TensorType(shape, self.batched, self.layout, self.dtype, self.feature_axis)

    def with_layout(self, layout: Layout) -> "TensorType":
        return replace(self, layout=layout)

    def resized(self, axis: int, size: int) -> "TensorType":
        return self.with_shape((*self.shape[:axis], size, *self.shape[axis + 1 :]))

    def __str__(self) -> str:
        words = [times(("N", *self.shape) if self.batched else self.shape) or "scalar"]
        if self.dtype is not DType.FLOAT32:
            words.append(self.dtype.value)
        if self.feature_axis:
            words.append(f"features on axis {self.feature_axis}")
        if self.layout is not Layout.PLAIN:
            words.append(self.layout.value)
        return " ".join(words)
