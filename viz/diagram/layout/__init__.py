"""Where things go, and the wires between them. Nothing here knows what a layer is."""
