"""The colours of every picture."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from dlfc.compiler.ir.program import Category

# Hues after Okabe and Ito, which colour-blind readers can tell apart. The categories that fill
# large areas also differ in lightness, so that they survive a black-and-white printer.
CATEGORY_COLORS: Mapping[Category, str] = MappingProxyType(
    {
        Category.INPUT: "#d5dae2",
        Category.CONVOLUTION: "#2a6cb3",
        Category.DENSE: "#e8833a",
        Category.EMBEDDING: "#f2a9b8",
        Category.ATTENTION: "#007c8a",
        Category.RECURRENT: "#5a7519",
        Category.POOLING: "#74cdb0",
        Category.NORMALIZATION: "#c592d1",
        Category.ACTIVATION: "#f7d462",
        Category.DROPOUT: "#d9b8a0",
        Category.AUGMENTATION: "#b7d77a",
        Category.SCALING: "#a5d8f3",
        Category.SHAPE: "#9aa5b5",
        Category.MERGE: "#4b4f7c",
        Category.UNSUPPORTED: "#c81e3c",
    }
)
# For the classes and the curves of plots: Okabe and Ito's hues, then three of Paul Tol's.
SERIES_COLORS = (
    "#0072b2",
    "#e07b00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#882255",
    "#d4c322",
    "#332288",
    "#6b7480",
    "#8c510a",
)
BLACK, WHITE = "#14181f", "#ffffff"


@dataclass(frozen=True)
class Theme:
    paper: str  # the background
    card: str
    panel: str  # behind the layers of one block
    rule: str  # borders
    wire: str
    muted: str  # secondary text
    ink: str  # the main text
    shared: str  # marks weights that are used twice
    gradient: str  # the backward pass
    positive: str  # the sign of a weight
    negative: str
    ramp: tuple[str, ...]  # a colour scale; its high end stands out most from the paper

    def heat(self, fraction: float) -> str:
        """The ramp's colour at a fraction from 0 to 1."""
        position = fraction * (len(self.ramp) - 1)
        stop = min(int(position), len(self.ramp) - 2)
        return mix(self.ramp[stop], self.ramp[stop + 1], position - stop)


THEMES: Mapping[str, Theme] = MappingProxyType(
    {
        "light": Theme(
            paper=WHITE,
            card=WHITE,
            panel="#f4f6f9",
            rule="#bcc5d1",
            wire="#667284",
            muted="#586475",
            ink="#1a212c",
            shared="#b0246f",
            gradient="#ad3a16",
            positive="#2166ac",
            negative="#d6501e",
            ramp=("#fdf3d8", "#fbc866", "#f08a3c", "#cf3f37", "#7d1538"),
        ),
        "dark": Theme(
            paper="#12161d",
            card="#242c38",
            panel="#1a2029",
            rule="#4a5668",
            wire="#97a3b5",
            muted="#a9b4c4",
            ink="#eef1f6",
            shared="#ff8cc6",
            gradient="#ffab85",
            positive="#62b0ff",
            negative="#ff9152",
            ramp=("#4a2a55", "#93305f", "#d9503f", "#f79a36", "#fde58a"),
        ),
    }
)


def mix(first: str, second: str, amount: float) -> str:
    """`first`, moved towards `second` by a fraction from 0 to 1."""
    pairs = zip(bytes.fromhex(first[1:]), bytes.fromhex(second[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * amount) for a, b in pairs).hex()


def luminance(color: str) -> float:
    """How bright a colour looks, from 0 to 1."""
    red, green, blue = ((channel / 255) ** 2.2 for channel in bytes.fromhex(color[1:]))
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)


def ink_on(color: str) -> str:
    """Black or white, whichever is easier to read on this colour."""
    return BLACK if luminance(color) > 0.2 else WHITE
