"""The fixes that many diagnostics share: writing, adding and removing steps and arguments.

>>> from dlfc.compiler.base.source import Source
>>> source = Source("net.dl", "relu -> fc: dense(10)")
>>> put_before(Span(source, 12, 21), "flatten").applied_to(source)
'relu -> flatten -> fc: dense(10)'
"""

import re

from dlfc.compiler.base.diagnostics import Edit, Fix
from dlfc.compiler.base.notation import shorten
from dlfc.compiler.base.source import Span

NEARBY = 200  # characters before a step in which its label or its arrow is looked for
LABEL_BEFORE = re.compile(r"[\w.]+[^\S\n]*:\s*\Z")
ARROW_BEFORE = re.compile(r"\s*(->|→)\s*\Z")
JOINT_AFTER = re.compile(r"\s*(->|→)\s*|[^\S\n]*;[^\S\n]*")


def write(span: Span, text: str) -> Fix:
    return Fix(f"Write `{shorten(text, 60)}`", (Edit(span, text),))


def insertion(span: Span, position: int, text: str) -> Edit:
    """`position` is an offset in the file of `span`."""
    return Edit(Span(span.source, position, position), text)


def remove(span: Span, title: str | None = None) -> Fix:
    return Fix(title or f"Remove `{shorten(span.text, 60)}`", (Edit(span, ""),))


def put_before(step: Span, new: str) -> Fix:
    """The new step goes in front of the label, which must go on naming the same weights."""
    edit = insertion(step, _with_label(step).start, f"{new} -> ")
    return Fix(f"Put `{new}` before it", (edit,))


def remove_step(step: Span) -> Fix:
    """Its label goes too, and so does one arrow, or else its line if nothing is left there."""
    text, start, end = step.source.text, _with_label(step).start, step.end
    line_start = step.source.line_starts[step.line - 1]
    if arrow := ARROW_BEFORE.search(text, max(0, start - NEARBY), start):
        start = arrow.start()
    elif joint := JOINT_AFTER.match(text, end):
        end = joint.end()
    elif not text[line_start:start].strip() and text.startswith("\n", end):
        start, end = line_start, end + 1
    return remove(Span(step.source, start, end), f"Remove `{shorten(step.text, 60)}`")


def set_argument(step: Span, name: str, value: str, written: Span | None = None) -> Fix:
    """`written` is the argument's present value, if the call has one."""
    argument = f"{name}={value}"
    if written:
        edit = Edit(written, value)
    elif step.text.endswith(")"):
        inside = step.text[:-1].rstrip()
        joint = {"(": "", ",": " "}.get(inside[-1], ", ")
        edit = insertion(step, step.start + len(inside), joint + argument)
    else:
        edit = insertion(step, step.end, f"({argument})")
    return Fix(f"Write `{argument}`", (edit,))


def _with_label(step: Span) -> Span:
    label = LABEL_BEFORE.search(step.source.text, max(0, step.start - NEARBY), step.start)
    return Span(step.source, label.start(), step.end) if label else step
