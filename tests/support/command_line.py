"""Calling `dlfc` as a user does."""

import os
import subprocess
import sys

from click.testing import CliRunner

from dlfc.cli.main import dlfc


def dlfc_command(*arguments, status=0, input=None):
    """In this process, which is quick. An exception that escapes fails the test."""
    result = CliRunner().invoke(dlfc, list(map(str, arguments)), input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def dlfc_process(*arguments, environment=None, memory=None, **options):
    """In a process of its own, with at most `memory` bytes where the system can cap it."""
    capped = memory and sys.platform == "linux"
    cap = f"import resource; resource.setrlimit(resource.RLIMIT_AS, ({memory}, {memory}))"
    code = f"{cap if capped else ''}\nfrom dlfc.__main__ import main; main()"
    return subprocess.run(
        [sys.executable, "-P", "-c", code, *map(str, arguments)],
        env={**os.environ, "PYTHONIOENCODING": "utf-8", **(environment or {})},
        check=False,
        timeout=120,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
    )
