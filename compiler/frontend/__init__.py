"""From text to a program, in three stages. Each is named here with the files that serve it.

1. `parser` makes the tree of `syntax`: grammar.lark, tokens, tree_builder, syntax_errors.
2. `resolver` checks names and calls everywhere: frames, labels, built_in, signatures, hints.
3. `lowering` runs what is taken, and so builds the graph:
   - expressions: evaluator, values, arithmetic, binding, references
   - steps: flow, assembly, naming, loops, forecast, reuse, boundary, step_errors, recovery

`defines` applies -D after the first stage, `report` gathers the mistakes of the other two, and
`lint` looks the finished program over.

>>> compile_text("network N { input vector(4); dense(2) }").params
10
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from dlfc.compiler.base import limits
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import PathLike, file_errors
from dlfc.compiler.base.source import Source
from dlfc.compiler.frontend.defines import with_defines
from dlfc.compiler.frontend.lint import warnings_for
from dlfc.compiler.frontend.lowering import lower
from dlfc.compiler.frontend.parser import parse_file
from dlfc.compiler.frontend.report import Report
from dlfc.compiler.frontend.resolver import check_names
from dlfc.compiler.ir.graph import verify
from dlfc.compiler.ir.program import Program


def compile_text(
    text: str, name: str = "<source>", defines: Mapping[str, object] | None = None
) -> Program:
    limits.SOURCE_BYTES.check(len(text.encode(errors="replace")))
    with limits.deep_recursion(), Report() as report:
        file = with_defines(parse_file(Source.from_text(name, text)), defines or {})
        check_names(file, report)
        program = lower(file, report)
    verify(program.graph, "lowering")
    return replace(program, warnings=tuple(warnings_for(program)))


def compile_file(path: PathLike, defines: Mapping[str, object] | None = None) -> Program:
    with file_errors("read", path), Path(path).open("rb") as file:
        content = file.read(limits.SOURCE_BYTES.most + 1)
    limits.SOURCE_BYTES.check(len(content))
    try:
        text = content.decode("utf-8")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Error(
            f"{path} is not UTF-8 text: line {line} has the byte 0x{content[error.start]:02x}",
            help="save the file with the encoding UTF-8",
        ) from None
    return compile_text(text, str(path), defines)
