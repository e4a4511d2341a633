"""The Pygments lexer, which Sphinx, MkDocs and `pygmentize` find by its entry point."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from pygments import token
from pygments.lexer import Lexer

TOKENS = {
    "argument": token.Name.Attribute,
    "arrow": token.Operator,
    "call": token.Name.Function,
    "comment": token.Comment.Single,
    "constant": token.Keyword.Constant,
    "context": token.Name.Builtin.Pseudo,
    "definition": token.Name.Class,
    "function": token.Name.Builtin,
    "invalid": token.Error,
    "keyword": token.Keyword,
    "label": token.Name.Label,
    "layer": token.Name.Builtin,
    "module": token.Name.Namespace,
    "name": token.Name,
    "number": token.Number,
    "operator": token.Operator,
    "punctuation": token.Punctuation,
    "space": token.Whitespace,
}


class DlLexer(Lexer):  # type: ignore[misc]
    """For the `.dl` language of dlfc."""

    name = "dlfc"
    aliases = ("dl", "dlfc")
    filenames = ("*.dl",)

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, Any, str]]:
        pattern, kinds = _all_rules()
        for match in pattern.finditer(text):
            for group, (part, kind) in enumerate(zip(match.groups(), kinds, strict=True), 1):
                if part:
                    yield match.start(group), TOKENS[kind], part


@cache
def _all_rules() -> tuple[re.Pattern[str], list[str]]:
    # Pygments imports every installed lexer to look for one, so the compiler is imported only here.
    from dlfc.highlighting.rules import Rule, rules

    every = [*rules(), Rule(r"(\s+)", ("space",)), Rule("(.)", ("invalid",))]
    kinds = [kind for rule in every for kind in rule.kinds]
    return re.compile("|".join(rule.pattern for rule in every)), kinds
