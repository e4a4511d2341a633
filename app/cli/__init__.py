"""The `dlfc` command: `main` finds the subcommand, which has the file of its name.

They share `options`, `opening`, `outputs` and `terminal`, and those that learn share `datasets`,
`pictures` and `scores`.
"""

import sys

BAD_INPUT = 1  # click exits with 2 for a wrong call
INTERRUPTED = 130


def interrupted() -> SystemExit:
    print("interrupted", file=sys.stderr)
    return SystemExit(INTERRUPTED)
