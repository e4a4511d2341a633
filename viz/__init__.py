"""Tables and pictures, made from the compiler's plain data. Nothing here runs a network.

Each folder can be read alone, and they grow harder in this order:

    summary/      the layer table and its working
    plots/        learning curves and the like
    diagram/      figures of a network
    explorer/     one web page, which also shows the tables and the figures

The pictures share `theme.py`, `lettering/` and `print_settings.py`. The other files write the
commands' reports as text.
"""
