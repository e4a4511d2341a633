"""The three ways to run a graph: `plain/`, `scheduled/` and `onnx/`."""
