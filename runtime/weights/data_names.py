"""What weights remember of their data: the names of its classes and columns, and the loss."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dlfc.runtime.weights.class_names import names_from_json

_LISTS = ("classes", "columns", "targets")


@dataclass(frozen=True)
class DataNames:
    """Each is stored under `dlfc.` and its own name, all but the loss as a JSON list."""

    classes: Sequence[str] | None = None
    columns: Sequence[str] | None = None  # the headings of the input's values, if it was a table
    targets: Sequence[str] | None = None  # and those of the output's
    loss: str | None = None  # it decides what a raw score means

    def metadata(self) -> dict[str, str]:
        lists = {kind: getattr(self, kind) for kind in _LISTS if getattr(self, kind) is not None}
        texts = {k: json.dumps(list(map(str, names))) for k, names in lists.items() if len(names)}
        return {f"dlfc.{k}": text for k, text in (texts | {"loss": self.loss}).items() if text}

    @staticmethod
    def from_metadata(metadata: Mapping[str, str], source: str) -> "DataNames":
        texts = (metadata.get(f"dlfc.{kind}") for kind in _LISTS)
        place = f"the metadata of {source}"
        classes, columns, targets = (names_from_json(text or "[]", place) for text in texts)
        return DataNames(
            tuple(classes) or None,
            tuple(columns) or None,
            tuple(targets) or None,
            metadata.get("dlfc.loss"),
        )
