"""Rewrites the highlighting for VS Code and Neovim: `python editors/make_syntax.py`."""

import json
from pathlib import Path

from dlfc.compiler.base.spelling import fold_name
from dlfc.highlighting.rules import BEFORE_A_NAME, rules, vocabulary

HERE = Path(__file__).parent
NOTICE = "Written by editors/make_syntax.py from the compiler's tables. Do not edit."

# Each kind's standard name in TextMate, which colour themes know, and its group in Vim.
STYLES = {
    "argument": ("variable.parameter", "Identifier"),
    "arrow": ("keyword.operator.arrow", "Operator"),
    "call": ("entity.name.function", None),
    "comment": ("comment.line.number-sign", "Comment"),
    "constant": ("constant.language", "Constant"),
    "context": ("variable.language", "Special"),
    "definition": ("entity.name.type", "Type"),
    "function": ("support.function", "Function"),
    "invalid": ("invalid.illegal", None),
    "keyword": ("keyword.control", "Statement"),
    "label": ("entity.name.tag.label", "Label"),
    "layer": ("support.class.layer", "Function"),
    "module": ("entity.name.namespace", "Include"),
    "name": (None, None),
    "number": ("constant.numeric", "Number"),
    "operator": ("keyword.operator", None),
    "punctuation": ("punctuation.separator", None),
    "space": (None, None),
}


def textmate_grammar():
    patterns = [
        {
            "match": rule.pattern,
            "captures": {
                str(group): {"name": f"{STYLES[kind][0]}.dl"}
                for group, kind in enumerate(rule.kinds, 1)
                if STYLES[kind][0]
            },
        }
        for rule in rules()
    ]
    grammar = {"comment": NOTICE, "name": "dlfc", "scopeName": "source.dl", "patterns": patterns}
    return json.dumps(grammar, indent=2, ensure_ascii=False) + "\n"


def vim_words(words):
    return f"<_*%({'|'.join('_*'.join(fold_name(word)) for word in words)})_*>"


def vim_syntax():
    """Vim has regular expressions of its own, and there the last rule that matches wins."""
    named = [
        (kind, rf"%({vim_words([word])}\s+)@40<=<\k+")
        for word, kind in BEFORE_A_NAME.items()
        if kind
    ]
    matches = [
        ("number", r"<%(\d+%(_\d+)*%(\.\d*)?|\.\d+)%(e[+-]?\d+)?>"),
        ("number", r"<\d+%(%(x|\s*×\s*)\d+)+>"),
        *((kind, vim_words(words)) for kind, words in vocabulary().items()),
        ("keyword", rf"{vim_words(BEFORE_A_NAME)}\ze\s+%({vim_words(['if', 'else'])})@!\k"),
        ("argument", r"<\k+\ze\s*\=\=@!"),
        *named,
        ("label", r"<\k+\ze\s*:"),
        ("arrow", r"-\>|→"),
        ("comment", "#.*"),
    ]
    used = sorted({kind for kind, _ in matches if STYLES[kind][1]})
    lines = [
        f'" {NOTICE}',
        'if exists("b:current_syntax") | finish | endif',
        "scriptencoding utf-8",
        "syntax case ignore",
        "syntax iskeyword @,48-57,_,.,192-214,216-255",
        *(rf"syntax match dl{kind.title()} /\v{pattern}/" for kind, pattern in matches),
        *(f"highlight default link dl{kind.title()} {STYLES[kind][1]}" for kind in used),
        'let b:current_syntax = "dl"',
    ]
    return "\n".join(lines) + "\n"


FILES = {
    HERE / "vscode" / "syntaxes" / "dl.tmLanguage.json": textmate_grammar,
    HERE / "nvim" / "syntax" / "dl.vim": vim_syntax,
}

if __name__ == "__main__":
    for path, text in FILES.items():
        path.write_text(text(), encoding="utf-8", newline="\n")
