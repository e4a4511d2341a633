"""The styles: each turns the view of a network into outlines and text.

Begin with `page.py`.
All take their colours from `palette.py`. Each style starts in the first file of its line:

    graph.py      cards.py, frames.py, rows.py; dot.py for Graphviz
    backward.py   backward_cards.py; backward_dot.py for Graphviz
    volumes.py    stages.py, slabs.py, captions.py
    neurons.py    columns.py, links.py, captions.py
"""
