"""The `dlfc` command, with a file for each subcommand."""
