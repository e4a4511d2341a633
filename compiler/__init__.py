"""Text to graph, graph to graph, and graph to ONNX. Nothing here runs a network."""
