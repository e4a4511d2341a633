"""The front end: from the text of a `.dl` file to a program.

People write a network with names, loops and blocks. The rest of the compiler wants one flat list of
operations with known shapes. Three stages lead from the first to the second:

1. `parse/` turns the text into the syntax tree of `syntax.py`, by the rules in `grammar.lark`.
2. `resolve/` checks that every name is defined, and that every call has the right arguments.
3. `lower/` unrolls the loops, expands the blocks, and builds the graph.

>>> program = compile_text("network N { input vector(4); repeat 2 { dense(3) -> relu } }")
>>> list(program.layers)
['input', 'repeat1.0.dense1', 'repeat1.0.relu1', 'repeat1.1.dense1', 'repeat1.1.relu1']
>>> program.params  # (4 × 3 + 3) + (3 × 3 + 3)
27

`report.py` collects the errors of stages 2 and 3, and `lint.py` adds warnings to a valid program.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from dlfc.compiler.base import limits
from dlfc.compiler.base.collector import no_collection
from dlfc.compiler.base.diagnostics import Error
from dlfc.compiler.base.files import PathLike, file_errors
from dlfc.compiler.base.source import Source
from dlfc.compiler.frontend.lint import warnings_for
from dlfc.compiler.frontend.lower import built_in, lower_file
from dlfc.compiler.frontend.parse import parse_file, source_text, with_defines
from dlfc.compiler.frontend.report import ErrorReport
from dlfc.compiler.frontend.resolve import check_names
from dlfc.compiler.ir.graph import verify
from dlfc.compiler.ir.program import Program


def compile_text(
    text: str, name: str = "<source>", defines: Mapping[str, object] | None = None
) -> Program:
    limits.SOURCE_BYTES.check(len(text.encode(errors="replace")))
    with limits.deep_recursion(), no_collection(), ErrorReport() as report:
        file = with_defines(parse_file(Source.from_text(name, text)), defines or {})
        check_names(file, built_in.NAMES, report)
        program = lower_file(file, report)
    verify(program.graph, "lowering")
    texts = {name: source_text(value) for name, value in (defines or {}).items()}
    return replace(program, warnings=tuple(warnings_for(program)), defines=texts)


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
