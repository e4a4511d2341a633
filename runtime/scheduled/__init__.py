"""The scheduled path: the same results as the plain one, with every decision made beforehand.

Binding turns a schedule into lists of NumPy calls whose views and buffers all exist already.
Running is nothing but making those calls.
"""

from dlfc.runtime.scheduled.batch_free import Live
from dlfc.runtime.scheduled.executor import Executor

__all__ = ["Executor", "Live"]
