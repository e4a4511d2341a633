"""The Pygments lexer, and the files that are generated for editors."""

import json
import runpy
import tomllib
from importlib.metadata import EntryPoint

import pytest
from pygments import token

from dlfc.compiler.frontend.lower.built_in import NAMES
from dlfc.compiler.frontend.parse.tokens import KEYWORDS
from dlfc.highlighting.lexer import TOKENS, DlLexer
from support.networks import EXAMPLES, ROOT

EXTENSION = ROOT / "editors" / "vscode"
LINES = json.loads((EXTENSION / "test" / "lines.json").read_text(encoding="utf-8"))


def tokens_of(text):
    return [(part, kind) for _, kind, part in DlLexer().get_tokens_unprocessed(text)]


def test_the_generated_files_are_current():
    for path, text in runpy.run_path(str(ROOT / "editors" / "make_syntax.py"))["FILES"].items():
        assert path.read_text(encoding="utf-8") == text(), "run editors/make_syntax.py"


@pytest.mark.parametrize("line", LINES)
def test_each_word_has_its_kind(line):
    found = dict(reversed(tokens_of(line)))
    assert {word: found.get(word) for word in LINES[line]} == {
        word: TOKENS[kind] for word, kind in LINES[line].items()
    }


def test_every_built_in_name_and_keyword_is_known_in_any_spelling():
    for name in NAMES:
        for spelling in (name, name.title().replace("_", ""), "_".join(name.upper())):
            ((_, kind),) = tokens_of(spelling)
            assert kind in token.Name.Builtin or kind is token.Keyword.Constant, spelling
    assert all(tokens_of(f"{word.upper()} x")[0][1] is token.Keyword for word in KEYWORDS)


def test_no_text_is_lost_and_only_mistakes_are_marked():
    for path in EXAMPLES.glob("*.dl"):
        parts, kinds = zip(*tokens_of(text := path.read_text(encoding="utf-8")), strict=True)
        assert "".join(parts) == text
        assert token.Error not in kinds
    marked = [part for part, kind in tokens_of('f("a # b") @\r\n') if kind is token.Error]
    assert marked == ['"a # b"', "@"]


def test_the_entry_point_and_the_extension_agree_with_the_project():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    ((name, value),) = project["entry-points"]["pygments.lexers"].items()
    assert EntryPoint(name, value, "pygments.lexers").load() is DlLexer
    manifest = json.loads((EXTENSION / "package.json").read_text(encoding="utf-8"))
    assert manifest["version"] == project["version"]
