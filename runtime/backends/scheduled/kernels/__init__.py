"""The scheduled kernels: for each op, the NumPy calls that compute one piece of its result.

Begin with `elementwise.py`, the simplest. `job.py` says what the others are given, and `step.py`
chains a kernel with the ops that were fused after it. Then read `product.py`, `convolution.py` and
`winograd.py`, with `views.py` at hand. `gradients.py` and `sums.py` serve only training.

A *tap* is one position of a window, so a 3×3 window has nine.
"""
