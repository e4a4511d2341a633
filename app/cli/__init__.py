"""The `dlfc` command. It parses arguments, calls the Python API, and prints.

`main` finds the subcommand, which has the file of its name. They share `options`, `data_options`,
`opening` and `terminal`.
"""
