"""From a graph to the file format of another tool."""
