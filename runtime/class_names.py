"""The names of classes and columns, in files of their own and in the metadata of others."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from dlfc.compiler.diagnostics import Error
from dlfc.compiler.files import file_errors


@dataclass(frozen=True)
class DataNames:
    """Each is stored under `dlfc.` and its own name, as a JSON list."""

    classes: Sequence[str] | None = None
    columns: Sequence[str] | None = None  # the headings of the input's values, if it was a table

    def metadata(self) -> dict[str, str]:
        lists = {
            kind: list(map(str, names)) for kind, names in vars(self).items() if names is not None
        }
        return {f"dlfc.{kind}": json.dumps(names) for kind, names in lists.items() if names}

    @staticmethod
    def from_metadata(metadata: Mapping[str, str], source: str) -> "DataNames":
        texts = (metadata.get(f"dlfc.{field.name}") for field in fields(DataNames))
        place = f"the metadata of {source}"
        return DataNames(*(tuple(names_from_json(text, place)) if text else None for text in texts))


def read_class_names(path: Path) -> list[str]:
    """A text file with one to a line, or JSON such as a Hugging Face `config.json`."""
    try:
        with file_errors("read", path):
            text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Error(f"{path} is not UTF-8 text", help="save it with the encoding UTF-8") from None
    if path.suffix.lower() == ".json":
        return names_from_json(text, str(path))
    return [line.strip() for line in text.split("\n") if line.strip()]


def names_from_json(text: str, source: str) -> list[str]:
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
