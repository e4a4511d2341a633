"""The importer: from the model of another tool to the `.dl` source that a person would write.

Other tools store a model as a long, flat list of operations. To read, draw or change it, a person
wants short source with blocks and loops. Recovering that is the job of a decompiler:

>>> import numpy as np
>>> from dlfc.compiler.importer.decompiler import decompile
>>> from dlfc.compiler.importer.steps import StepGraph, layer_step
>>> x = y = layer_step("vector", [], size=4)
>>> for _ in range(3):
...     y = layer_step("dense", [y], {"weight": np.eye(4)}, units=4, bias=False)
...     y = layer_step("relu", [y])
>>> print(decompile(StepGraph({"x": x}, {"y": y}), "Tiny", "an example", "tiny").source)
# Imported from an example.
<BLANKLINE>
network Tiny {
    input vector(4)
    repeat 3 { dense(4, bias=false) -> relu }
}
<BLANKLINE>

`onnx/` translates a file into the graph of `steps.py`. The rest knows no file format:
`decompiler.py` has `simplify.py` rewrite that graph, and `printer/` write it as source.
"""
