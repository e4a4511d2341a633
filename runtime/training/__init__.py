"""Training: running the backward graph on batch after batch, and moving the weights downhill.

Read `loop`, then `backprop` and `optimizers`, which it calls at each step. `task` chooses the loss.
"""
