"""The scheduled kernels. `step.py` puts them together."""
