"""The styles. Each turns a view of the network into outlines and text.

Begin with `page.py`: a style draws several candidate pages, and keeps the best. `palette.py` has
the colours and the legend, and `cards.py` draws single layers. Then each style has one file:
`graph.py`, `backward.py`, `volumes.py` (with `cuboids.py`), `neurons.py` and `dot.py`.
"""
