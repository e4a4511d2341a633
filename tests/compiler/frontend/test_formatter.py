"""The formatter changes spaces, and nothing else."""

import random
import re

import pytest

import dlfc
from dlfc.compiler.frontend import formatter
from dlfc.compiler.frontend.formatter import format_text
from support.networks import EXAMPLES, ROOT
from support.random_programs import random_source
from support.random_sequences import random_sequence_source

OURS = [*sorted(EXAMPLES.glob("*.dl")), *sorted((ROOT / "benchmarks" / "networks").glob("*.dl"))]


def test_our_own_programs_are_formatted():
    assert len(OURS) > 30
    assert [path.name for path in OURS if dlfc.format_file(path, check=True)] == []


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("a :conv( 8 ,3x3 , stride = 2 )->relu ;relu", "a: conv(8, 3x3, stride=2) -> relu; relu"),
        ("dense(- 1- -2**- n//3)", "dense(-1 - -2 ** -n // 3)"),
        ("rescale(1 / 255, - 1 / 2)", "rescale(1/255, -1/2)"),
        ("rescale(n/2, 2**3/4, 8/4/2)", "rescale(n / 2, 2 ** 3 / 4, 8 / 4 / 2)"),
        ("for a,b in[ [1,2] ] [0] {relu}", "for a, b in [[1, 2]][0] { relu }"),
        ("if(a)and not(b){ }else if-a<=1{relu}", "if (a) and not (b) {} else if -a <= 1 { relu }"),
        ("repeat(2){Unit (1)}", "repeat (2) { Unit(1) }"),
        ("let x=(1,)if a==b else[2]", "let x = (1,) if a == b else [2]"),
        ("output : Block (1)→conv(4, 5 × 5)", "output: Block(1) → conv(4, 5 × 5)"),
        ("add(input,0 : dense(1_000,bias=FALSE))", "add(input, 0: dense(1_000, bias=FALSE))"),
        ("relu\t#  a -> b {  ", "relu  #  a -> b {"),
        ('conv(padding = "a  # b")', 'conv(padding="a  # b")'),
    ],
)
def test_spaces(written, expected):
    text = f"network N {{\n{written}\n}}"
    assert format_text(text) == f"network N {{\n    {expected}\n}}\n"


LAID_OUT = """\
# A heading

let sizes = [[
    1, 2,  # the first
    # nothing more
]]
block Unit(filters,
    stride = 1) {
    conv(filters, 3)
        # then
        -> batchnorm ->
        tail: {
            relu
        }
    add(input, dense(4) ->
        relu)
}

network N
{
    concat(
        conv(1, 1)
            -> relu,
        identity,
    )

    if true {
        relu
    }
    else {
        # not yet
    }
}

# The end
"""


def test_indentation_comes_from_brackets_and_arrows():
    assert format_text(re.sub(r"(?m)^ *", "\t", LAID_OUT)) == LAID_OUT


def test_blank_lines():
    text = "\n\nblock A {\n\n relu\n \n\n\n relu\n\n}\nnetwork N { A }\n\n\n"
    assert format_text(text) == "block A {\n    relu\n\n    relu\n}\n\nnetwork N { A }\n"
    assert format_text("") == format_text(" \n\n") == ""
    assert format_text(" # only this") == "# only this\n"


def test_a_file_of_blocks_that_uses_a_missing_file():
    text = "  use   parts.resnet#why\nUSE a ;use b\nblock B(n=1){Basic(n)}"
    assert (
        format_text(text) == "use parts.resnet  #why\nUSE a; use b\nblock B(n = 1) { Basic(n) }\n"
    )


def test_a_line_break_after_a_label_stays():
    """On one line, `skip` would be ambiguous."""
    text = "network N {\ninput vector(4)\nskip: dense(4)\nrelu\nadd(skip, identity)\n}"
    assert dlfc.parse(format_text(text)).summary().params == 20


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_line_ends_and_a_byte_order_mark_stay(mark, line_end):
    written, expected = "let a=1 # é\n\nlet b=2", "let a = 1  # é\n\nlet b = 2\n"
    assert format_text(mark + written.replace("\n", line_end)) == (
        mark + expected.replace("\n", line_end)
    )


@pytest.mark.parametrize(
    "fault", [lambda text: text.replace(" ", ""), lambda text: text.replace("2", "3")]
)
def test_a_fault_of_the_formatter_is_caught(monkeypatch, fault):
    join = formatter._Spacing.join
    monkeypatch.setattr(formatter._Spacing, "join", lambda *given: fault(join(*given)))
    with pytest.raises(dlfc.Error, match="would change the meaning"):
        format_text("let a=2")


def test_a_lost_comment_is_caught(monkeypatch):
    monkeypatch.setattr(formatter, "_rows", lambda *_: ["let a = 2"])
    with pytest.raises(dlfc.Error, match="would change the meaning or the comments"):
        format_text("let a=2 # why")


def scrambled(text, pick, comments):
    """Other spaces around the punctuation. With `comments`, also more comments and lines."""

    def gap():
        return pick.choice(["", "", " ", "   ", "\t", "\xa0"])

    def remark():
        return pick.choice(["", "", f"#{pick.random()} }} -> ( # ' é"]) if comments else ""

    def punctuation(match):
        breaks = comments and match[0].strip() in ("(", "[", "->") and pick.random() < 0.1
        return gap() + match[0].strip() + gap() + (f"{remark()}\n{gap()}" if breaks else "")

    rows = []
    for line in text.splitlines():
        code, sign, comment = line.partition("#")
        code = re.sub(r" *(->|\*\*|//|[=!<>]=|[()\[\]{},:;=*/%]) *", punctuation, code.strip())
        rows.append(gap() + code + gap() + (sign + comment or remark()) + gap())
        while (comments or not line) and pick.random() < 0.2:
            rows.append(gap() + remark())
    return "\n".join(rows)


def comments_of(text):
    return [each.strip() for each in re.findall("#.*", text)]


def test_scrambled_spaces_are_put_back():
    for seed, path in enumerate(OURS):
        text = path.read_text(encoding="utf-8")
        assert format_text(scrambled(text, random.Random(seed), comments=False)) == text, path


@pytest.mark.parametrize("seed", range(20))
def test_the_graph_and_the_comments_stay_and_a_second_run_changes_nothing(seed):
    example = OURS[seed].read_text(encoding="utf-8")
    for text in (random_source(seed), random_sequence_source(seed), example):
        messy = scrambled(text, random.Random(seed), comments=True)
        formatted = format_text(messy)
        assert dlfc.parse(formatted).ir() == dlfc.parse(text).ir()
        assert comments_of(formatted) == comments_of(messy)
        assert format_text(formatted) == formatted
