"""A `.txt` file, or a folder of them, as one string."""

from collections.abc import Iterator
from pathlib import Path

from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import PathLike, file_errors
from dlfc.compiler.base.notation import counted, listed
from dlfc.runtime.data.formats.folders import visible_entries
from dlfc.runtime.data.formats.table_text import decoded
from dlfc.runtime.data.notes import Tell
from dlfc.runtime.data.tokenizing.tokenizer import composed

TEXT = ".txt"


def holds_text(path: Path) -> bool:
    with file_errors("read", path):
        if path.is_dir():
            return any(_text_files(path, []))
        return path.suffix.lower() == TEXT and path.exists()


def read_text(path: Path, tell: Tell) -> str:
    """Lines end in a plain newline. Blank lines at the end of a file are left out."""
    with file_errors("read", path):
        is_folder = path.is_dir()
    text = composed(_joined_files(path, tell) if is_folder else read_file(path))
    if not text:
        raise Error(f"{path} holds no text")
    return text + "\n" if "\n" in text else text


def _joined_files(folder: Path, tell: Tell) -> str:
    """In the order of their names. A copy is left out, since it could land in another split."""
    others: list[str] = []
    texts: dict[str, None] = {}
    copies = []
    for path in _text_files(folder, others):
        if (text := read_file(path)) in texts:
            copies.append(path.name)
        elif text:
            texts[text] = None
    for names, noun in ((others, "other file"), (copies, "repeated file")):
        if names:
            tell(f"{folder}: skipped {counted(len(names), noun)}: {listed(names, most=4)}")
    return "\n".join(texts)


def _text_files(folder: PathLike, others: list[str]) -> Iterator[Path]:
    for entry in visible_entries(folder):
        if entry.is_dir(follow_symlinks=False):  # a link could lead in a circle
            yield from _text_files(entry.path, others)
        elif entry.name.lower().endswith(TEXT):
            yield Path(entry.path)
        else:
            others.append(entry.name)


def read_file(path: Path) -> str:
    with file_errors("read", path):
        return text_of(path.read_bytes(), path)


def text_of(content: bytes, path: Path) -> str:
    """Without the end of its last line."""
    help = "save it as plain text, in UTF-8"
    text = decoded(content, path, help)
    if "\0" in text:
        raise Error(f"{path} is not text", notes=["it has a zero byte"], help=help)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    end = text.find("\n", len(text.rstrip()))
    return "" if text.isspace() else text[:end] if end >= 0 else text
