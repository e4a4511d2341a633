"""The scheduled path: the same results as the plain one, with every decision made beforehand.

Binding turns a schedule into lists of NumPy calls whose views and buffers all exist already.
Running is nothing but making those calls.

Read `compiler/schedule/plan.py` first, for the words. Then:

1. `tape.py`: how a kernel records calls, with `strides.py` and `spreads.py` to help it.
2. `binding.py`: every step of every tile is recorded, on views of `arenas.py`.
3. `workspace.py` makes the calls, and `executor.py` is the front door.
4. `kernels/`: what is recorded for each op.
5. `batch_free.py`: how weights and sums are kept up to date in training.
"""

from dlfc.runtime.backends.scheduled.batch_free import Live
from dlfc.runtime.backends.scheduled.executor import Executor

__all__ = ["Executor", "Live"]
