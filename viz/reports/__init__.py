"""Tables and reports as text. Begin with `columns.py`, which aligns them, and then `summary/`."""
