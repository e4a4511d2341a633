"""The styles. Each turns a view of the network into outlines and text.

Begin with `page.py`: a style draws several candidate pages, and keeps the best. `palette.py` has
the colours and the legend, and `cards.py` draws single layers. Then each style has one file:
`graph.py`, `backward.py`, `volumes.py` (with `cuboids.py`), `neurons.py` (with `columns.py`) and
`dot.py`. For sequences, `graph.py` turns to `towers.py` (with `bars.py`), and `neurons.py` to
`unrolled.py`.
"""
