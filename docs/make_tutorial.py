"""Runs the lessons, and writes their real output and pictures back.

    python docs/make_tutorial.py [LESSON.md …]

In a `console` block, a command's standard output follows it. A `python` block's is in the `text`
block after it.
"""

import io
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from click.testing import CliRunner

from dlfc.cli.main import dlfc

TUTORIAL = Path(__file__).parent / "tutorial"
LESSONS = sorted(TUTORIAL.glob("[0-9]*.md"))
BLOCK = re.compile(r"^```(console|python)\n(.*?)^```\n(?:\n```text\n.*?^```\n)?", re.S | re.M)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)", re.M)
NEEDS_A_DOWNLOAD = "fashion-mnist"


def output_of(command: str) -> str:
    call, _, pipe = command.replace("\\\n", " ").partition(" | ")
    result = CliRunner().invoke(dlfc, shlex.split(call)[1:], catch_exceptions=False)
    if result.exit_code:
        raise RuntimeError(f"{command}\n{result.output}")
    if not pipe:
        return "" if call.startswith("dlfc examples") else result.stdout
    return subprocess.check_output(pipe, shell=True, input=result.stdout, encoding="utf-8")


def rerun(text: str, *, offline: bool = False) -> str:
    """The lesson with the output of today. It runs in the current folder."""
    names: dict[str, object] = {}

    def block(found: re.Match[str]) -> str:
        language, code = found.groups()
        if offline and NEEDS_A_DOWNLOAD in code:
            return found[0]
        if language == "console":
            lines = (f"$ {command}\n{output_of(command)}" for command in COMMAND.findall(code))
            return f"```console\n{''.join(lines)}```\n"
        with redirect_stdout(io.StringIO()) as printed:
            exec(code, names)
        output = printed.getvalue()
        return f"```python\n{code}```\n" + (f"\n```text\n{output}```\n" if output else "")

    return BLOCK.sub(block, text)


def pictures_of(text: str) -> list[str]:
    return re.findall(r"\]\(pictures/([^)]+)\)", text)


def main() -> None:
    for lesson in [Path(name).resolve() for name in sys.argv[1:]] or LESSONS:
        with TemporaryDirectory() as folder, chdir(folder):
            text = rerun(lesson.read_text(encoding="utf-8"))
            for name in pictures_of(text):
                shutil.copy(name, TUTORIAL / "pictures")
        lesson.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
