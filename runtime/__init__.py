"""Running and training networks. The compiler knows only shapes, and this package has the numbers.

backends/   the three ways to run a graph; read `plain/` first
weights/    weights files, and untrained weights
data/       files and named sets, as batches for a network
training/   the training loop, and checkpoints
baselines/  nearest neighbours and k-means
"""
