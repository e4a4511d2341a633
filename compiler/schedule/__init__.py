"""From a graph to a schedule: kernels, stages and a memory plan. `plan.py` defines the result."""
