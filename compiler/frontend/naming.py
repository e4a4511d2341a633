"""Giving every step its full name, and gathering the steps of a scope."""

from collections import Counter
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field

from dlfc.compiler.base import limits
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.source import Span
from dlfc.compiler.frontend.flow import Flow
from dlfc.compiler.ir.program import Layer, Scope, ScopeKind


@dataclass
class OpenScope:
    """A scope that is still being lowered."""

    name: str
    written_labels: AbstractSet[str]
    taken: dict[str, Span]  # the full names of the whole program, shared by all its scopes
    depth: int = 0
    calls: int = 0
    caller: str | None = None  # the innermost block call, for an error's note
    children: list[Layer | Scope] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def full_name(self, local: str) -> str:
        return f"{self.name}.{local}" if self.name else local

    def claim(self, name: str, span: Span) -> str:
        limits.NAME_LENGTH.check(len(name), span)
        if name in self.taken:
            raise Error(
                f"two steps are named `{name}`",
                span,
                notes=[f"the first is on line {self.taken[name].line}"],
                help="give one of them another label",
            )
        self.taken[name] = span
        return name

    def automatic_name(self, kind: str, span: Span) -> str:
        """`conv1`, `conv2`, and `relu6_1` after a digit. Written labels keep their names."""
        stem = kind.lower() + "_" * kind[-1].isdigit()
        while True:
            self.counts[stem] += 1
            local = f"{stem}{self.counts[stem]}"
            if local not in self.written_labels:
                return self.claim(self.full_name(local), span)

    def inner(
        self, name: str, written_labels: AbstractSet[str], span: Span, call: str | None = None
    ) -> "OpenScope":
        calls = self.calls + bool(call)
        limits.CALL_DEPTH.check(calls, span)
        limits.SCOPE_DEPTH.check(self.depth + 1, span)
        caller = f"this is inside {call}, called on line {span.line}" if call else self.caller
        return OpenScope(name, written_labels, self.taken, self.depth + 1, calls, caller)

    def close(self, kind: ScopeKind, call: str, span: Span, result: Flow) -> Scope:
        last = result if isinstance(result, Layer) else None
        return Scope(self.name, kind, call, span, tuple(self.children), result=last)
