"""From a graph to a schedule: which kernel runs when, on which thread, and in which bytes.

Begin with `plan.py`, which defines a schedule and its words, and then `scheduler.py`, which makes
one from these parts:

1. `work.py` reduces each node to what matters for its speed, and `costs.py` estimates that.
2. `choice.py` picks the cheapest kernel for a step, and cuts the step into pieces.
3. `tiling.py` groups the steps into stages.
4. `packing.py` rearranges weights for their kernels, with the matrices of `winograd.py`.
5. `sharing.py` finds the values that need no buffer, and `memory.py` places the others.

`text.py` prints the result: try `dlfc ir examples/lenet5.dl --stage schedule --batch 64`.
"""
