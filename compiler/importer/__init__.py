"""From the model of another tool to `.dl` source."""
