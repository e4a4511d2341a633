"""Everything that holds numbers.

- Running a graph: `plain/`, to be read first; `scheduled/`, which is fast; and `onnx/`.
  `bound_weights` chooses among them.
- What it runs on: `weights/`, a caller's `feeds`, and users' files in `inputs/`.
- Learning: `data/`, `training/`, `baselines/` and `charts/`.
"""
