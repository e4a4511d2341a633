"""From a network to the file format, or the source code, of another tool."""
