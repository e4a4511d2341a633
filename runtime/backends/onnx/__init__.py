"""ONNX Runtime: as a back end (`engine`), and as the judge of each export and import."""

BACKENDS, DEVICES = ("numpy", "onnxruntime"), ("cpu", "cuda")
