"""The `dlfc` command: `main` finds the subcommand, which has the file of its name.

They share `options`, `opening`, `outputs` and `terminal`, and those that learn share `datasets`,
`pictures` and `scores`.
"""
