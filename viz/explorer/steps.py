"""The data that the tabs for sequences share: the steps' names, and arrays as text."""

from base64 import b64encode
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image

from dlfc.compiler.base.notation import shorten
from dlfc.viz.reports.steps import NamedSteps

MOST_STEPS = 256  # of a text, in any one view
LONGEST_NAME = 40
LARGEST_IMAGE_SIDE = 512


def encoded(array: np.ndarray, kind: str) -> str:
    return b64encode(np.ascontiguousarray(array, kind).data).decode()


def steps_data(steps: NamedSteps, shown: range) -> dict[str, Any]:
    part = slice(shown.start, shown.stop)
    return {
        "names": [shorten(name, LONGEST_NAME) for name in steps.names[part]],
        "ids": list(steps.ids[part]),
        "first": shown.start,
        "of": len(steps),
        "noun": steps.noun,
    }


def patches_data(steps: NamedSteps) -> dict[str, Any]:
    image = None if steps.image is None else _address(steps.image)
    return {"grid": steps.grid, "leading": steps.leading, "image": image}


def _address(pixels: np.ndarray) -> dict[str, Any]:
    image, content = Image.fromarray(pixels), BytesIO()
    image.thumbnail((LARGEST_IMAGE_SIDE, LARGEST_IMAGE_SIDE))
    image.save(content, "PNG")
    source = f"data:image/png;base64,{b64encode(content.getvalue()).decode()}"
    return {"source": source, "ratio": image.width / image.height}
