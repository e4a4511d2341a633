"""What weights remember of their data, and files that name a network's classes."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import file_errors, utf8_errors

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
        classes, columns, targets = (_names_from_json(text or "[]", place) for text in texts)
        return DataNames(
            tuple(classes) or None,
            tuple(columns) or None,
            tuple(targets) or None,
            metadata.get("dlfc.loss"),
        )


def read_class_names(path: Path) -> list[str]:
    """A text file with one to a line, or JSON such as a Hugging Face `config.json`."""
    with file_errors("read", path), utf8_errors(path):
        text = path.read_text(encoding="utf-8-sig")
    if path.suffix.lower() == ".json":
        return _names_from_json(text, str(path))
    return [line.strip() for line in text.split("\n") if line.strip()]


def _names_from_json(text: str, source: str) -> list[str]:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Error(f"{source} is not valid JSON", notes=[str(error)]) from None
    if isinstance(data, dict):
        by_number = data.get("id2label", data)
        if isinstance(by_number, dict):
            data = [by_number.get(str(number)) for number in range(len(by_number))]
    if not isinstance(data, list) or not all(isinstance(name, str) for name in data):
        raise Error(
            f"{source} holds no class names",
            help='give a list of names, or {"id2label": {"0": "cat", "1": "dog"}}',
        )
    return data
